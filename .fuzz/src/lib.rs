//! What the targets share. Each works in a temporary folder, and follows no path that leaves it.

use std::io::Cursor;
use std::path::{Component, Path};
use std::sync::LazyLock;
use std::{env, fs};

use ctcgraph::corpus::{Matrices, Matrix, ReadOptions};
use ctcgraph::{Encoding, Input};
use tempfile::TempDir;

/// The working directory, with a copy of the tiny fixtures for inputs to name.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/tiny")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    env::set_current_dir(&folder).unwrap();
    folder
});

/// The path of a tiny fixture.
pub fn fixture(name: &str) -> &Path {
    LazyLock::force(&FOLDER);
    name.as_ref()
}

/// Makes a file of `bytes`.
pub fn file<'a>(name: &'a str, bytes: &[u8]) -> &'a Path {
    fs::write(fixture(name), bytes).unwrap();
    name.as_ref()
}

/// Makes a stream of `bytes`.
pub fn input(bytes: &[u8]) -> Input {
    Input::new("input", Cursor::new(bytes.to_vec()))
}

/// Whether `path` names something in the working directory.
pub fn is_inside(path: impl AsRef<Path>) -> bool {
    path.as_ref().components().all(|part| matches!(part, Component::Normal(_)))
}

/// One of `choices`. The length picks it, so that any fixture is a seed as it stands.
pub fn pick<T: Copy>(bytes: &[u8], choices: &[T]) -> T {
    choices[bytes.len() % choices.len()]
}

/// Mostly UTF-8.
pub fn encoding(bytes: &[u8]) -> &'static Encoding {
    let labels = ["utf-8", "utf-8", "utf-8", "utf-8", "utf-8", "gbk", "latin1"];
    Encoding::for_label(pick(bytes, &labels).as_bytes()).unwrap()
}

/// The value, if there is one. An error must have a message.
pub fn accepted<T>(result: Result<T, impl ToString>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().is_empty())).ok()
}

/// What `write` writes, unless it refuses.
pub fn written<E: ToString>(write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    accepted(write(&mut bytes)).map(|()| bytes)
}

/// Reads each matrix that `path` leads to, which must have the shape that its header gives.
pub fn matrices(path: &Path, options: &ReadOptions) -> Vec<Matrix<f32>> {
    let Some(listed) = accepted(Matrices::open(path, options)) else { return Vec::new() };
    let entries = listed.entries().iter().filter(|entry| is_inside(entry.path()));
    let read = entries.filter_map(|entry| {
        let (shape, matrix) = (accepted(entry.shape()), accepted(entry.read())?);
        assert_eq!(shape.map(|shape| (shape.frames, shape.dim)), Some(size(&matrix)));
        Some(matrix)
    });
    read.collect()
}

/// The rows and columns.
pub fn size(matrix: &Matrix<f32>) -> (usize, usize) {
    (matrix.rows(), matrix.cols())
}

/// Checks that a file of `bytes` holds just `matrix`.
pub fn assert_holds(bytes: &[u8], matrix: &Matrix<f32>) {
    let listed = Matrices::open(file("again", bytes), &ReadOptions::default()).unwrap();
    let [entry] = listed.entries() else { panic!("{listed:?}") };
    let read = entry.read::<f32>().unwrap();
    assert_eq!((read.rows(), read.data().len()), (matrix.rows(), matrix.data().len()));
    let same = |(a, b): (&f32, &f32)| a == b || (a.is_nan() && b.is_nan());
    assert!(read.data().iter().zip(matrix.data()).all(same));
}
