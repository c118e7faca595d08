//! Arcs as k2 lays them out, for the Python package's k2 layer.
//!
//! k2 has no final scores. Each graph ends in a state of its own, which arcs labelled -1 enter. Unlike
//! a graph of ours, its arcs keep their order, and may have any number of further labels.

mod graphs;
mod levenshtein;
mod sort;
mod splits;
mod text;

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

pub use graphs::{Batch, Ends, ScoredGraph, Table, decode_label, encode_label};
pub use levenshtein::edit_transducer;
pub use splits::Splits;
pub use text::{parse, write};

/// The label of the arcs that end a graph.
pub const FINAL: i32 = -1;
/// The label of an arc that takes no frame. An HLG.fst has such arcs, and k2 has no way to say so.
pub const NO_FRAME: i32 = -2;

/// The source, the destination, the label and the bits of the score.
pub type Row = [i32; 4];

/// A hash of flat rows, by which an edit is noticed without a copy of them.
pub fn digest(rows: &[i32]) -> u64 {
    FixedState::default().hash_one(rows)
}

fn score_of(row: &Row) -> f32 {
    f32::from_bits(row[3].cast_unsigned())
}
