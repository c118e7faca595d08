//! OpenFst's binary `vector` form with `standard` arcs, one state at a time.

use super::{
    FST_MAGIC, GraphFormat, HAS_INPUT_SYMBOLS, HAS_OUTPUT_SYMBOLS, Numbering, PROPERTIES,
    PROPERTIES_WITH_WORDS, SYMBOLS_MAGIC, Symbols,
};
use crate::formats::FormatError;
use crate::{Fsa, Label, StateId};

const VECTOR_VERSION: i32 = 2;

pub(super) fn header(format: &GraphFormat<'_>, fsa: &Fsa, out: &mut Vec<u8>) {
    let tables = [(format.input, HAS_INPUT_SYMBOLS), (format.output, HAS_OUTPUT_SYMBOLS)];
    let tables = tables.into_iter().filter_map(|(numbering, flag)| match numbering {
        Numbering::Symbols(symbols) => Some((symbols, flag)),
        _ => None,
    });
    let start: i64 = if fsa.num_states() > 0 { 0 } else { -1 };
    out.extend(FST_MAGIC.to_le_bytes());
    push_string("vector", out);
    push_string("standard", out);
    out.extend(VECTOR_VERSION.to_le_bytes());
    out.extend(tables.clone().map(|(_, flag)| flag).sum::<i32>().to_le_bytes());
    let has_words =
        matches!((format.input, format.output), (Numbering::Shifted, Numbering::EpsilonZero))
            && fsa
                .arcs()
                .iter()
                .any(|arc| format.input.number(arc.input) != format.output.number(arc.output));
    out.extend(if has_words { PROPERTIES_WITH_WORDS } else { PROPERTIES }.to_le_bytes());
    // This form leaves the number of arcs at 0.
    out.extend([start, fsa.num_states() as i64, 0].into_iter().flat_map(i64::to_le_bytes));
    tables.for_each(|(symbols, _)| push_symbols(symbols, out));
}

pub(super) fn state(
    format: &GraphFormat<'_>,
    fsa: &Fsa,
    state: StateId,
    out: &mut Vec<u8>,
) -> Result<(), FormatError> {
    // Subtracting keeps a cost of 0 from being -0.
    let cost = |score: f32| (0.0 - score).to_bits();
    let arcs = fsa.arcs_from(state);
    out.extend(cost(fsa.final_score(state)).to_le_bytes());
    out.extend((arcs.len() as u64).to_le_bytes());
    for arc in arcs {
        let fields = [
            number(format.input, arc.input)?,
            number(format.output, arc.output)?,
            cost(arc.score),
            arc.next,
        ];
        out.extend_from_slice(fields.map(u32::to_le_bytes).as_flattened());
    }
    Ok(())
}

#[inline]
fn number(numbering: Numbering<'_>, label: Label) -> Result<u32, FormatError> {
    if let Numbering::Symbols(symbols) = numbering {
        symbols.name(label)?;
    }
    Ok(numbering.number(label))
}

fn push_symbols(symbols: &Symbols, out: &mut Vec<u8>) {
    let rows = symbols.rows();
    let next_free = rows.last().map_or(0, |&(number, _)| u64::from(number) + 1);
    out.extend(SYMBOLS_MAGIC.to_le_bytes());
    push_string("symbols", out);
    out.extend(next_free.to_le_bytes());
    out.extend((rows.len() as u64).to_le_bytes());
    for (number, name) in rows {
        push_string(name, out);
        out.extend(u64::from(number).to_le_bytes());
    }
}

fn push_string(text: &str, out: &mut Vec<u8>) {
    out.extend((text.len() as u32).to_le_bytes());
    out.extend_from_slice(text.as_bytes());
}
