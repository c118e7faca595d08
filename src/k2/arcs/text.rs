//! k2's text, with the arcs in the order in which they stand and any number of labels on each.

use std::fmt::Write;

use ctcgraph_lexicon::LineReader;
use encoding_rs::UTF_8;

use super::{FINAL, Row, Splits, score_of};
use crate::formats::FormatError;
use crate::{Error, Input, Ragged, Result, TextError};

/// Reads lines of `source destination label [aux_label ...] [score]`, and then the last state. Gives
/// the arcs, their `aux_columns` further labels row by row, and their splits.
///
/// # Errors
/// If a line is malformed, or the arcs are not a valid k2 graph.
pub fn parse(text: Input, aux_columns: usize) -> Result<(Vec<Row>, Vec<i32>, Splits)> {
    let mut lines = LineReader::new(text, UTF_8);
    let (mut rows, mut aux_labels, mut last_state) = (Vec::new(), Vec::new(), None);
    while let Some(line) = lines.next_line()? {
        let fields: Vec<&str> = line.text.split_whitespace().collect();
        let refuse = |expected, found: &str| {
            let cause = TextError::syntax(expected, found);
            Error::from(FormatError::K2Arcs(format!("line {}: {cause}", line.number)))
        };
        let integer =
            |field: &&str| field.parse::<i32>().map_err(|_| refuse("an integer of 32 bits", field));
        match fields.split_at_checked(aux_columns.saturating_add(3)) {
            _ if last_state.is_some() => {
                return Err(refuse("the end of the text, after the last state", line.text));
            }
            Some((integers, score @ ([] | [_]))) => {
                let integers = integers.iter().map(integer).collect::<Result<Vec<_>>>()?;
                let score =
                    score.first().map(|field| field.parse().map_err(|_| refuse("a score", field)));
                let bits = f32::to_bits(score.transpose()?.unwrap_or(0.0)).cast_signed();
                rows.push([integers[0], integers[1], integers[2], bits]);
                aux_labels.extend(&integers[3..]);
            }
            _ if fields.len() == 1 => last_state = Some(integer(&fields[0])?),
            _ => {
                let expected =
                    "`source destination label [score]`, with the labels that `acceptor` says";
                return Err(refuse(expected, line.text));
            }
        }
    }
    if last_state.is_none() && !rows.is_empty() {
        return Err(FormatError::K2Arcs(
            "the text must end with a line that names the last state".into(),
        )
        .into());
    }
    let mut splits = Splits::new();
    splits.push_graph(&rows, last_state.map_or(0, |last| i64::from(last) + 1))?;
    Ok((rows, aux_labels, splits))
}

/// The text of one graph of `states` states, with a value or a list from each column on each arc.
/// OpenFst's form has costs, and a final state for each arc that ends the graph.
///
/// # Panics
/// If a column has fewer rows than there are arcs.
pub fn write(
    rows: &[Row],
    states: usize,
    columns: &[&[i32]],
    list_columns: &[Ragged<i32>],
    openfst: bool,
) -> String {
    let mut text = String::new();
    for (position, row @ &[source, next, label, _]) in rows.iter().enumerate() {
        crate::threads::check_interrupt_at(position);
        let mut field = |field: &dyn std::fmt::Display| {
            write!(text, "{field} ").expect("a string takes any text");
        };
        field(&source);
        if !(openfst && label == FINAL) {
            let more = columns.iter().map(|column| column[position]);
            [next, label].into_iter().chain(more).for_each(|value| field(&value));
            for column in list_columns {
                field(&'[');
                column[position].iter().for_each(|value| field(value));
                field(&']');
            }
        }
        text += &six_digits(if openfst { -score_of(row) } else { score_of(row) });
        text.push('\n');
    }
    if !openfst && states > 0 {
        text += &format!("{}\n", states - 1);
    }
    text
}

/// C's `%g`, with which k2 prints scores.
fn six_digits(score: f32) -> String {
    let scientific = format!("{score:.5e}");
    let parts = scientific.split_once('e').and_then(|(m, e)| Some((m, e.parse::<i32>().ok()?)));
    let Some((mantissa, exponent)) = parts else { return scientific.to_lowercase() };
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    match exponent {
        -4..6 => trimmed(&format!("{score:.*}", (5 - exponent) as usize)),
        _ => format!("{}e{exponent:+03}", trimmed(mantissa)),
    }
}
