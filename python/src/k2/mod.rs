//! What the k2 layer calls. Tensors arrive as NumPy arrays, and arc maps leave as positions in a
//! batch, with -1 for no arc.

pub(crate) mod arcs;
pub(crate) mod distances;
pub(crate) mod row_splits;
pub(crate) mod search;
pub(crate) mod text;
pub(crate) mod transducer;
