//! Graphs against network outputs.

mod decode;
#[allow(unused_imports, unreachable_pub)]
pub use decode::*;
