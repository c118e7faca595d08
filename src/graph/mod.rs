//! The compilers.

mod chain;
mod compiler;
mod decoding;
mod stored;
mod topo;
mod words;

pub use chain::ctc_graphs;
pub use compiler::GraphCompiler;
pub use decoding::*;
pub use topo::ctc_topo;
pub use words::*;
