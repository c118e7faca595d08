//! Both sides of `corpus.py`: our readers, and the standard library on the same bytes.

mod worker;

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use ctcgraph::Result;
use ctcgraph::corpus::{IndexOptions, Matrices, MlfIndex, ReadOptions};
use serde_json::{Value, json};
use worker::Job;

#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Workload {
    /// `BufRead::lines` over a file.
    Lines(PathBuf),
    Index(PathBuf),
    /// `fs::read` of each file of a script.
    Bytes(PathBuf),
    Features(PathBuf),
    /// Looks each key up in the index of an MLF.
    Find(PathBuf, Vec<String>),
}

fn main() {
    worker::serve(|workload| match workload {
        Workload::Lines(path) => job(move || {
            let lines = BufReader::new(File::open(&path)?).lines();
            Ok(json!(lines.map(|line| usize::from(line.unwrap() == ".")).sum::<usize>()))
        }),
        Workload::Index(path) => job(move || {
            let index = MlfIndex::build(&path, &IndexOptions::default())?;
            let frames: usize = index.entries().iter().filter_map(|entry| entry.frames()).sum();
            Ok(json!([index.entries().len(), frames, index.skipped().len()]))
        }),
        Workload::Bytes(script) => job(move || {
            let script = fs::read_to_string(&script)?;
            Ok(json!(
                script.lines().map(|path| black_box(fs::read(path).unwrap()).len()).sum::<usize>()
            ))
        }),
        Workload::Features(script) => job(move || {
            let (mut values, mut last_values) = (0, 0.0);
            for entry in Matrices::open(&script, &ReadOptions::default())?.entries() {
                let matrix = black_box(entry.read::<f32>()?);
                values += matrix.data().len();
                last_values += f64::from(matrix.data()[matrix.data().len() - 1]);
            }
            Ok(json!([values, last_values]))
        }),
        Workload::Find(path, keys) => {
            let index = MlfIndex::build(path, &IndexOptions::default())?;
            job(move || {
                Ok(json!(keys.iter().filter_map(|key| index.find(key)?.frames()).sum::<usize>()))
            })
        }
    });
}

fn job(work: impl Fn() -> Result<Value> + 'static) -> Result<Job> {
    Ok(Job { answer: work()?, run: Box::new(move || drop(black_box(work().unwrap()))) })
}
