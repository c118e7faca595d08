//! Graphs and their operations.

mod algorithms;
pub(crate) mod arc_maps;
pub(crate) mod batch;
mod graph_format;
pub(crate) mod single;
