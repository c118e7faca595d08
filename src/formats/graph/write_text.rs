//! OpenFst's and k2's text, one state at a time.

use std::io::Write;

use super::{Format, GraphFormat, Numbering};
use crate::formats::FormatError;
use crate::{Fsa, Label, NOT_FINAL, Result, StateId};

pub(super) fn state(
    format: &GraphFormat<'_>,
    fsa: &Fsa,
    state: StateId,
    out: &mut Vec<u8>,
) -> Result<()> {
    let k2 = format.format == Format::K2;
    let separator = if k2 { b' ' } else { b'\t' };
    let end_line = |score, out: &mut Vec<u8>| {
        if k2 { end_with_score(score, out) } else { end_with_cost(score, out) }
    };
    let arcs = fsa.arcs_from(state);
    for arc in arcs {
        push_number(state, out);
        out.push(separator);
        push_number(arc.next, out);
        out.push(separator);
        push_label(format.input, arc.input, out)?;
        if !format.acceptor {
            out.push(separator);
            push_label(format.output, arc.output, out)?;
        } else if arc.input != arc.output {
            return Err(FormatError::NotAcceptor(state).into());
        }
        end_line(arc.score, out)?;
    }

    let final_score = fsa.final_score(state);
    if k2 {
        let last = fsa.states().end;
        if final_score != NOT_FINAL {
            write!(out, "{state} {last} {}", if format.acceptor { "-1" } else { "-1 -1" })?;
            end_line(final_score, out)?;
        }
        if state + 1 == last {
            writeln!(out, "{last}")?;
        }
    } else if final_score != NOT_FINAL || arcs.is_empty() {
        // A state with no line would be lost, and the first line defines the start state.
        push_number(state, out);
        end_line(final_score, out)?;
    }
    Ok(())
}

#[inline]
fn push_number(number: u32, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline]
fn push_label(
    numbering: Numbering<'_>,
    label: Label,
    out: &mut Vec<u8>,
) -> Result<(), FormatError> {
    match numbering {
        Numbering::Symbols(symbols) => out.extend_from_slice(symbols.name(label)?.as_bytes()),
        _ => push_number(numbering.number(label), out),
    }
    Ok(())
}

#[inline]
fn end_with_score(score: f32, out: &mut Vec<u8>) -> std::io::Result<()> {
    match score {
        0.0 => out.write_all(b" 0\n"),
        _ => writeln!(out, " {score}"),
    }
}

#[inline]
fn end_with_cost(score: f32, out: &mut Vec<u8>) -> std::io::Result<()> {
    match score {
        0.0 => out.write_all(b"\n"),
        NOT_FINAL => out.write_all(b"\tInfinity\n"),
        _ => writeln!(out, "\t{}", -score),
    }
}
