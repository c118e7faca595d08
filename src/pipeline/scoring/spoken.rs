//! Forced alignment of a transcript that is spoken otherwise than it is written.

use crate::search::{as_written, choose_readings};
use crate::text::{Reader, Script};
use crate::{
    AlignOptions, Alignment, Emissions, Float, GraphCompiler, ModelOutput, Readings, Result,
    Unknowns, align,
};

/// Aligns one utterance with its raw `text`, as the command `align` does. Punctuation is dropped, the
/// audio chooses how each number or abbreviation is read, and the words of the result are the written ones.
///
/// # Errors
/// Fails if `emissions` is not one utterance, or as [`align`] and [`GraphCompiler::compile`] do.
pub fn align_text<F: Float>(
    compiler: &GraphCompiler,
    text: &str,
    readings: &Readings,
    emissions: &Emissions<'_, F>,
    options: AlignOptions,
) -> Result<(Alignment, Unknowns)> {
    let reader = Reader::new(compiler.tokenizer(), readings);
    ModelOutput::new(compiler.tokenizer()).read(emissions, |emissions, logits| {
        align_script(compiler, &reader, reader.transcript(text), emissions, options.logits(logits))
    })
}

pub(super) fn align_script<F: Float>(
    compiler: &GraphCompiler,
    reader: &Reader<'_>,
    mut script: Script<'_>,
    emissions: &Emissions<'_, F>,
    options: AlignOptions,
) -> Result<(Alignment, Unknowns)> {
    choose_readings(reader, &mut script, emissions)?;
    let (ids, unknowns) = compiler.tokenizer().for_raw_text().encode(&[script.spoken()])?;
    let mut alignment = align(&compiler.compile(&ids)?, emissions, options)?.remove(0);
    if alignment.score.is_finite() {
        alignment.words = as_written(&script, std::mem::take(&mut alignment.words));
    }
    Ok((alignment, unknowns))
}
