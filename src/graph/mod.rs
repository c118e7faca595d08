//! The compilers.

mod chain;
mod compiler;
mod stored;
mod topo;

pub use chain::ctc_graphs;
pub use compiler::GraphCompiler;
pub use topo::ctc_topo;
mod words;
#[allow(unused_imports, unreachable_pub)]
pub use words::*;
mod decoding;
#[allow(unused_imports, unreachable_pub)]
pub use decoding::*;
