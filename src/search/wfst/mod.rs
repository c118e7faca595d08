//! Viterbi beam search over a WFST.

mod arc_scan;
mod beam_search;
mod options;
mod stream;
mod tokens;

pub(crate) use arc_scan::{EpsilonArcs, scan_arcs};
pub(crate) use beam_search::Path;
pub use options::DecodeOptions;
pub use stream::Stream;
pub(crate) use tokens::Token;
