//! All that exists because k2 does it so. Only the Python package uses it.

pub mod arcs;
pub mod fast_beam_search;
pub mod operations;
pub mod search;
pub mod sums;
pub mod swoosh;
mod topology_lattice;
pub mod topology_path;
