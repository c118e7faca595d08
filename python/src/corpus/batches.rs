//! Minibatches for training, and corpus validation.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use ctcgraph::pipeline::{self, Check, CorpusOptions, Position, Subsampling};
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{Read, Splice, feature_config};
use crate::convert::{int64s, whole};
use crate::error::warn;
use crate::fsa::batch::FsaVec;
use crate::graph::{compiler, names};
use crate::lexicon::ids::TokenIds;
use crate::lexicon::names::Names;
use crate::work::{Unforked, work};

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Corpus {
    inner: pipeline::Corpus,
    names: Names,
}

#[pymethods]
impl Corpus {
    #[new]
    fn new(
        features: PathBuf,
        transcripts: PathBuf,
        units: &Bound<'_, PyAny>,
        read: Read,
        config: Option<PathBuf>,
        splice: Splice,
        #[pyo3(from_py_with = whole)] subsampling: NonZeroUsize,
        #[pyo3(from_py_with = whole)] lost_frames: usize,
        #[pyo3(from_py_with = whole)] max_frames: usize,
        padding: f32,
        shuffle: bool,
        #[pyo3(from_py_with = whole)] seed: u64,
        #[pyo3(from_py_with = whole)] threads: usize,
        #[pyo3(from_py_with = whole)] rank: usize,
        #[pyo3(from_py_with = whole)] world_size: usize,
    ) -> PyResult<Self> {
        let compiler = compiler(units)?;
        work(units.py(), || {
            let options = CorpusOptions::default()
                .read(read.0)
                .config(feature_config(config)?)
                .splice(splice.0)
                .subsampling(Subsampling::by(subsampling).losing(lost_frames))
                .max_frames(max_frames)
                .padding(padding)
                .shuffle(shuffle)
                .seed(seed)
                .shard(rank, world_size)
                .threads(threads);
            let names = names(&compiler);
            Ok(Self {
                inner: pipeline::Corpus::open(features, transcripts, compiler, &options)?,
                names,
            })
        })
    }

    fn warnings(&self) -> Vec<String> {
        crate::error::messages(self.inner.warnings())
    }

    fn utterances(&self) -> Vec<(&str, usize)> {
        self.inner.utterances().collect()
    }

    fn skipped(&self) -> Vec<(&str, String)> {
        self.inner.skipped().iter().map(|skipped| (&*skipped.key, skipped.to_string())).collect()
    }

    fn dim(&self) -> usize {
        self.inner.dim()
    }

    fn num_batches(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = whole)] epoch: u64,
    ) -> PyResult<usize> {
        work(py, || Ok(self.inner.num_batches(epoch)))
    }

    /// `position` is JSON, and overrides `epoch`.
    fn batches(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = whole)] epoch: u64,
        position: Option<&str>,
        #[pyo3(from_py_with = whole)] worker: usize,
        #[pyo3(from_py_with = whole)] workers: usize,
    ) -> PyResult<Batches> {
        let position: Option<Position> =
            (position.map(serde_json::from_str).transpose()).map_err(|error| {
                PyValueError::new_err(format!("not a valid batch position: {error}"))
            })?;
        let batches = work(py, || {
            let corpus = self.inner.for_worker(worker, workers)?;
            position.map_or_else(|| corpus.batches(epoch), |position| corpus.resume(&position))
        })?;
        Ok(Batches { inner: Unforked::new(batches.into()), names: self.names.clone() })
    }
}

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Batches {
    inner: Unforked<Mutex<pipeline::Batches>>,
    names: Names,
}

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// The fields of `ctcgraph.Batch`, with the position as JSON.
    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let batches = self.inner.get()?;
        let next = || batches.lock().unwrap_or_else(PoisonError::into_inner).next().transpose();
        let Some(batch) = work(py, next)? else { return Ok(None) };
        let shape = [batch.keys.len(), batch.frames, batch.dim];
        let fields = (
            batch.keys,
            PyArray1::from_vec(py, batch.features).reshape(shape)?,
            int64s(py, batch.lengths),
            int64s(py, batch.output_lengths),
            TokenIds::from(batch.targets),
            FsaVec { inner: batch.graphs, names: self.names.clone() },
            serde_json::to_string(&batch.position).map_err(std::io::Error::from)?,
        );
        fields.into_pyobject(py).map(Some)
    }
}

/// The key, the kind and the detail of each problem.
#[pyfunction]
pub(crate) fn check(
    features: Option<PathBuf>,
    transcripts: PathBuf,
    units: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = whole)] subsampling: NonZeroUsize,
    #[pyo3(from_py_with = whole)] lost_frames: usize,
    frame_shift: Option<f64>,
    read: Read,
) -> PyResult<Vec<(Option<String>, String, String)>> {
    let (py, compiler) = (units.py(), compiler(units)?);
    let check = Check::new(transcripts, &read.0)
        .features(features.as_deref())
        .subsampling(Subsampling::by(subsampling).losing(lost_frames));
    let checked = work(py, || {
        frame_shift.into_iter().try_fold(check, Check::frame_shift)?.run(&compiler, |_| ())
    })?;
    warn(py, checked.warnings)?;
    let problems = checked.problems.into_iter();
    Ok(problems.map(|problem| (problem.key, problem.kind.to_string(), problem.detail)).collect())
}

/// The unit, the count and the first key of each OOV unit.
#[pyfunction]
pub(crate) fn oov(
    transcripts: PathBuf,
    units: &Bound<'_, PyAny>,
    read: Read,
) -> PyResult<Vec<(String, u64, String)>> {
    let (py, compiler) = (units.py(), compiler(units)?);
    let (found, warnings) = work(py, || pipeline::oov(&compiler, transcripts, &read.0))?;
    warn(py, warnings)?;
    Ok(found.into_iter().map(|oov| (oov.unit, oov.count, oov.key)).collect())
}
