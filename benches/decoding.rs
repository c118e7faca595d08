//! Our side of `decoding.py`.

mod worker;

use std::hint::black_box;
use std::path::PathBuf;

use ctcgraph::corpus::{Matrices, Matrix, ReadOptions};
use ctcgraph::pipeline::{DecodingGraph, Recognizer};
use ctcgraph::{DecodeOptions, Emissions, Result};
use worker::Job;

#[derive(serde::Deserialize)]
struct Workload {
    graph: PathBuf,
    emissions: PathBuf,
    beam: f32,
    min_active: usize,
    max_active: usize,
}

fn main() {
    worker::serve(|work: Workload| {
        let options = DecodeOptions::default().beam(work.beam);
        let options = options.min_active(work.min_active).max_active(work.max_active);
        let recognizer = Recognizer::new(&DecodingGraph::read(work.graph, None)?, options)?;
        let matrices = Matrices::open(work.emissions, &ReadOptions::default())?;
        let clips = matrices.entries().iter().map(|entry| entry.read());
        let clips: Vec<Matrix<f32>> = clips.collect::<Result<_>>()?;
        let recognize = move || -> Result<Vec<String>> {
            let text = |clip: &Matrix<f32>| {
                let emissions = Emissions::new(clip.data(), [1, clip.rows(), clip.cols()])?;
                Ok(recognizer.recognize(&emissions)?[0].text())
            };
            clips.iter().map(text).collect()
        };
        let answer = recognize()?.into();
        Ok(Job { answer, run: Box::new(move || drop(black_box(recognize().unwrap()))) })
    });
}
