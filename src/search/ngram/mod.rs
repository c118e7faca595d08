//! CTC prefix beam search with an n-gram model that is queried as the search goes.

mod decoder;
mod prefix_search;
mod stream;

pub use decoder::LmDecoder;
pub use stream::LmStream;
