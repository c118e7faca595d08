//! Decoding graphs (HLG).
//!
//! [`hlg`] takes three steps, each in time proportional to its result: `reduce` trims and merges
//! the states of G, `spell` gives each a prefix tree of its words, and `frames` applies the topology.

pub(crate) mod diagnostics;
mod frames;
mod hlg;
mod options;
mod reduce;
mod spell;
mod tags;

pub use hlg::hlg;
pub(crate) use hlg::hlg_with_progress;
pub use options::HlgOptions;
