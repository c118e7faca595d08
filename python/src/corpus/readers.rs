//! The readers of CNTK and TNet.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use ctcgraph::corpus::{self, LabelStream, ReaderConfig, StreamData, TNetOptions};
use numpy::PyArray1;
use pyo3::exceptions::PyNotImplementedError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use super::{Read, feature_config, to_array};
use crate::convert::{int32s, position, whole};
use crate::error::warn;
use crate::work::work;

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CntkReader(corpus::CntkReader);

#[pymethods]
impl CntkReader {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        block: Option<&str>,
        variables: Vec<(String, String)>,
        read: Read,
    ) -> PyResult<Self> {
        let variables: Vec<_> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
        work(py, || {
            let config = match path.extension().is_some_and(|extension| extension == "toml") {
                true => ReaderConfig::read(path)?,
                false => ReaderConfig::read_cntk(path, block, &variables)?,
            };
            corpus::CntkReader::open(&config, &read.0).map(Self)
        })
    }

    fn warnings(&self) -> Vec<String> {
        crate::error::messages(self.0.warnings())
    }

    fn streams(&self) -> Vec<(&str, usize)> {
        self.0.streams().collect()
    }

    fn utterances(&self) -> Vec<(&str, usize)> {
        self.0.utterances().collect()
    }

    fn sweep(&self, py: Python<'_>, #[pyo3(from_py_with = whole)] number: u64) -> PyResult<Sweep> {
        work(py, || Ok(Sweep { inner: self.0.sweep(number).into(), reader: self.0.clone() }))
    }
}

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Sweep {
    inner: Mutex<corpus::Sweep>,
    reader: corpus::CntkReader,
}

#[pymethods]
impl Sweep {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// The fields of `CntkSequence`.
    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let next = || self.inner.lock().unwrap_or_else(PoisonError::into_inner).next().transpose();
        let Some(sequence) = work(py, next)? else { return Ok(None) };
        let (streams, boundaries) = (PyDict::new(py), PyDict::new(py));
        for ((name, _), data) in self.reader.streams().zip(sequence.streams) {
            let array = match data {
                StreamData::Floats(matrix) => to_array(py, matrix)?,
                StreamData::Doubles(matrix) => to_array(py, matrix)?,
                StreamData::Classes { classes, starts } => {
                    if let Some(starts) = starts {
                        boundaries.set_item(name, PyArray1::from_vec(py, starts))?;
                    }
                    int32s(py, classes).into_any()
                }
                _ => return Err(PyNotImplementedError::new_err(format!("the stream {name}"))),
            };
            streams.set_item(name, array)?;
        }
        let frames = sequence.frames;
        (&*sequence.key, frames.start, frames.end, streams, boundaries).into_pyobject(py).map(Some)
    }
}

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct TNetReader(corpus::TNetReader);

#[pymethods]
impl TNetReader {
    #[new]
    fn new(
        py: Python<'_>,
        script: PathBuf,
        config: Option<PathBuf>,
        labels: Vec<(String, (PathBuf, PathBuf))>,
        #[pyo3(from_py_with = whole)] frame_extension: usize,
        rearrange: bool,
        #[pyo3(from_py_with = whole)] trim: usize,
        read: Read,
    ) -> PyResult<Self> {
        work(py, || {
            let options = TNetOptions::new(&read.0).config(feature_config(config)?);
            let options = options.frame_extension(frame_extension).rearrange(rearrange).trim(trim);
            let streams =
                labels.into_iter().map(|(name, (mlf, map))| LabelStream::new(name, mlf, map));
            corpus::TNetReader::open(script, &streams.fold(options, TNetOptions::labels)).map(Self)
        })
    }

    fn warnings(&self) -> Vec<String> {
        crate::error::messages(self.0.warnings())
    }

    /// The fields of `TNetUtterance`.
    fn read<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = whole)] index: isize,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let entry = &self.0.entries()[position(index, self.__len__())?];
        let utterance = work(py, || self.0.read::<f32>(entry))?;
        warn(py, utterance.warnings)?;
        let labels =
            utterance.labels.into_iter().map(|(name, classes)| (name, int32s(py, classes)));
        let (features, labels) = (to_array(py, utterance.features)?, labels.into_py_dict(py)?);
        (utterance.key, utterance.weight, features, labels).into_pyobject(py)
    }

    fn __len__(&self) -> usize {
        self.0.entries().len()
    }
}
