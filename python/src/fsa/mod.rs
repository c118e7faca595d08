//! Graphs and their operations.

mod algorithms;
mod arcs;
pub(crate) mod batch;
mod graph_format;
pub(crate) mod single;
