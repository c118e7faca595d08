//! Loss and alignment on the CPU.

#[path = "../common/mod.rs"]
mod common;

mod accuracy;
mod boundaries;
mod checks;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod instruction_sets;
mod recorded;

use checks::test_all_checks;
use ctcgraph::corpus::{Matrices, Matrix, ReadOptions};

test_all_checks!(ctcgraph::Device::Cpu);

/// A real model's output for one of the LibriVox clips.
fn speech(key: &str) -> Matrix<f32> {
    let matrices = Matrices::open(common::fixture("speech"), &ReadOptions::default()).unwrap();
    matrices.entries()[matrices.position(key).unwrap()].read().unwrap()
}
mod transducer;
