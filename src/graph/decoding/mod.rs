//! Language models and decoding graphs.
//!
//! [`hlg`] takes three steps, each in time proportional to its result: `reduce` trims and merges
//! the states of G, `spell` gives each a prefix tree of its words, and `frames` applies the topology.

mod arpa;
mod error;
mod frames;
mod grammar;
mod hlg;
mod lists;
mod reduce;
mod spell;

pub(crate) use arpa::Arpa;
pub use arpa::{ArpaOptions, DropCause, Dropped};
pub use error::GrammarError;
pub use grammar::Grammar;
pub(crate) use hlg::hlg_with_progress;
pub use hlg::{HlgOptions, hlg};
