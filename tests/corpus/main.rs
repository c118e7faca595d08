//! Reading corpora: features, labels, the readers that join them, and their commands.

#[path = "../common/mod.rs"]
mod common;

mod batches;
mod check;
mod cntk;
mod commands;
mod features;
mod index;
mod labels;
mod nbest;
mod tnet;
mod transforms;

use std::fmt::Display;
use std::path::Path;

use common::{Ran, Scratch};
use ctcgraph::corpus::{HtkFormat, Matrices, Matrix, ParameterKind, ReadOptions, Real};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ctcgraph");

impl Scratch {
    fn ctcgraph(&self, args: &str) -> Ran {
        self.run(PROGRAM, args)
    }

    /// Writes `text`, in which `$/` stands for this directory.
    fn write_rooted(&self, name: &str, text: &str) -> std::path::PathBuf {
        self.write(name, text.replace("$/", self.path("").to_str().unwrap()))
    }
}

fn options() -> ReadOptions {
    ReadOptions::default()
}

/// The first matrix of a file.
fn read<T: Real>(path: impl AsRef<Path>) -> ctcgraph::Result<Matrix<T>> {
    Matrices::open(path, &options())?.entries()[0].read()
}

/// Rows whose values tell their place: `first + row + col / 4`.
fn ramp(first: usize, rows: usize, cols: usize) -> Matrix<f32> {
    let value = |at| (first + at / cols) as f32 + (at % cols) as f32 / 4.0;
    Matrix::new(rows, cols, (0..rows * cols).map(value).collect()).unwrap()
}

fn htk_as(format: HtkFormat, matrix: &Matrix<f32>) -> Vec<u8> {
    let mut bytes = Vec::new();
    format.write(matrix, &mut bytes).unwrap();
    bytes
}

fn htk(matrix: &Matrix<f32>) -> Vec<u8> {
    htk_as(HtkFormat::new(ParameterKind::USER), matrix)
}

fn json_lines(text: &str) -> Vec<serde_json::Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * b.abs().max(1.0), "{a} is not {b}, at {at}");
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T, impl Display>, parts: &[&str]) {
    let message = result.err().expect("it has succeeded").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
