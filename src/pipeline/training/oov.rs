//! Listing the out-of-vocabulary (OOV) units or words of a corpus.

use std::io::Write;
use std::path::Path;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::corpus::{ReadOptions, Transcripts};
use crate::pipeline::PipelineWarning;
use crate::{GraphCompiler, Place, Result, Unknowns};

const BATCH_TEXTS: usize = 4096;

/// An out-of-vocabulary unit or, with a lexicon, word.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Oov {
    /// As it was looked up, after any change of case or form.
    pub unit: String,
    /// The number of occurrences.
    pub count: u64,
    /// The utterance in which it first occurs.
    pub key: String,
}

/// Lists the OOV units of `transcripts`, most frequent first, regardless of the compiler's OOV
/// policy. Also returns warnings about labels that may have been misread, and about a flag that
/// would help.
///
/// # Errors
/// Fails if the transcripts cannot be read or are malformed, or a text contains the blank symbol.
#[doc(hidden)]
pub fn oov(
    compiler: &GraphCompiler,
    transcripts: impl AsRef<Path>,
    options: &ReadOptions,
) -> Result<(Vec<Oov>, Vec<PipelineWarning>)> {
    let tokenizer = compiler.tokenizer().lenient();
    let mut source = Transcripts::open(&transcripts, options)?;
    let (mut all, mut keys) = (Unknowns::default(), IndexMap::<_, _, RandomState>::default());
    loop {
        let batch = source.by_ref().take(BATCH_TEXTS).collect::<Result<Vec<_>>>()?;
        if batch.is_empty() {
            break;
        }
        let (_, unknowns) = tokenizer.encode(&batch).map_err(|error| {
            crate::Error::from(error).map_place(|place| match place {
                Some(Place::Text { index, offset }) => batch[index].place_of(offset),
                _ => Place::file(&transcripts),
            })
        })?;
        for (unit, unknown) in unknowns.iter() {
            if let Place::Text { index, .. } = unknown.first {
                keys.entry(unit.to_owned()).or_insert_with(|| batch[index].key().to_owned());
            }
        }
        all.merge(unknowns, |place| place);
    }
    let listed = keys.into_iter().zip(all.iter());
    let mut found: Vec<_> =
        listed.map(|((unit, key), (_, unknown))| Oov { unit, count: unknown.count, key }).collect();
    found.sort_by_key(|oov| std::cmp::Reverse(oov.count));
    let warnings = [source.warning().map(Into::into), all.advice().map(PipelineWarning::OovAdvice)];
    Ok((found, warnings.into_iter().flatten().collect()))
}

impl Oov {
    /// Writes a line of `unit`, `count` and `key`: a JSON object, or columns separated by tabs.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub(crate) fn write(&self, json: bool, mut out: impl Write) -> Result<()> {
        let Self { unit, count, key } = self;
        if json {
            return Ok(writeln!(
                out,
                "{}",
                serde_json::json!({"unit": unit, "count": count, "key": key})
            )?);
        }
        let [unit, key] = [unit, key].map(|text| match text.contains(char::is_control) {
            true => text.escape_debug().to_string(),
            false => text.clone(),
        });
        Ok(writeln!(out, "{unit}\t{count}\t{key}")?)
    }
}
