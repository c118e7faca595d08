//! The files that the Python layers write, through the library's gate.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ctcgraph::pipeline::{Job, OutputFile};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::work::work;

#[derive(FromPyObject)]
pub(crate) enum Content {
    Bytes(PyBackedBytes),
    CopyOf(PathBuf),
}

/// Writes the files of each directory. All land or none, and only over what `job` has written before.
#[pyfunction]
pub(crate) fn write_directories(
    py: Python<'_>,
    job: &str,
    directories: Vec<(PathBuf, BTreeMap<String, Content>)>,
    overwrite: bool,
) -> PyResult<()> {
    work(py, || {
        let job = Job::new(job).overwrite(overwrite);
        for (path, files) in &directories {
            let directory = job.directory(path)?.without_record();
            for (name, content) in files {
                directory.write_named(name, |out| match content {
                    Content::Bytes(bytes) => out.write_all(bytes),
                    Content::CopyOf(source) => io::copy(&mut File::open(source)?, out).map(drop),
                })?;
            }
            directory.close();
        }
        job.commit()
    })
}

/// Writes one file, whole or not at all.
#[pyfunction]
pub(crate) fn write_bytes(py: Python<'_>, path: PathBuf, bytes: &[u8]) -> PyResult<()> {
    write_file(py, &path, |out| out.write_all(bytes))
}

/// Writes a file atomically.
pub(crate) fn write_file<E: Into<ctcgraph::Error>>(
    py: Python<'_>,
    path: &Path,
    write: impl FnOnce(&mut dyn std::io::Write) -> Result<(), E> + Send,
) -> PyResult<()> {
    work(py, || {
        let mut file = OutputFile::create(path)?;
        file.write_with(write)?;
        file.commit()
    })
}
