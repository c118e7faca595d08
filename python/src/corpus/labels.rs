//! Transcripts and MLFs.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use ctcgraph::corpus::{
    self, IndexEntry, IndexOptions, MlfEntry, MlfItem, MlfLabel, MlfWriter, StateList, Transcripts,
};
use ctcgraph::pipeline::OutputFile;
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;

use super::Read;
use crate::convert::{self, Array, int32s, whole};
use crate::error::warn;
use crate::work::{Unforked, brief, work};

const LABELS: &str = "ctcgraph.corpus.labels";

#[pyfunction]
pub(crate) fn read_transcripts(
    py: Python<'_>,
    path: PathBuf,
    read: Read,
) -> PyResult<Vec<(String, String)>> {
    let (texts, warning) = work(py, || {
        let mut transcripts = Transcripts::open(path, &read.0)?;
        let texts = transcripts.by_ref().map(|t| t.map(|t| (t.key().into(), t.text().into())));
        Ok((texts.collect::<Result<_, _>>()?, transcripts.warning()))
    })?;
    warn(py, warning)?;
    Ok(texts)
}

/// An object of the class `MlfEntry`.
fn entry_object<'py>(py: Python<'py>, entry: &MlfEntry) -> PyResult<Bound<'py, PyAny>> {
    let module = py.import(LABELS)?;
    let class = module.getattr("MlfLabel")?;
    let label = |l: &MlfLabel| class.call1((&l.name, l.start, l.end, l.score, l.level));
    let alternatives = entry.alternatives.iter().map(|labels| labels.iter().map(label).collect());
    let mut alternatives = alternatives.collect::<PyResult<Vec<Vec<_>>>>()?.into_iter();
    let best = alternatives.next().unwrap_or_default();
    module.call_method1("MlfEntry", (&entry.pattern, best, alternatives.collect::<Vec<_>>()))
}

fn entry_of(object: &Bound<'_, PyAny>) -> PyResult<MlfEntry> {
    let label = |object: Bound<'_, PyAny>| -> PyResult<MlfLabel> {
        if let Ok(name) = object.extract::<String>() {
            return Ok(MlfLabel::new(name));
        }
        let (name, start, end, score, level): (String, _, _, _, _) = object.extract()?;
        let mut label = MlfLabel::new(name).at_level(level);
        (label.start, label.end, label.score) = (start, end, score);
        Ok(label)
    };
    let labels = |objects: Vec<_>| objects.into_iter().map(label).collect::<PyResult<_>>();
    let (pattern, best, others): (String, _, Vec<_>) = object.extract()?;
    let mut entry = MlfEntry::new(pattern, labels(best)?);
    for alternative in others {
        entry.alternatives.push(labels(alternative)?);
    }
    Ok(entry)
}

/// It cannot be used after a fork, since the child would share the file position.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct MlfReader(Unforked<Mutex<corpus::MlfReader>>);

#[pymethods]
impl MlfReader {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, read: Read) -> PyResult<Self> {
        work(py, || Ok(Self(Unforked::new(corpus::MlfReader::open(path, &read.0)?.into()))))
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let reader = self.0.get()?;
        let next = || reader.lock().unwrap_or_else(PoisonError::into_inner).next().transpose();
        let object = |item| match item {
            MlfItem::Entry(entry) => entry_object(py, &entry),
            MlfItem::Redirection(to) => {
                let fields = (to.pattern, to.directory, to.keeps_directories);
                py.import(LABELS)?.call_method1("Redirection", fields)
            }
        };
        brief(py, next)?.map(object).transpose()
    }
}

#[pyfunction]
pub(crate) fn write_mlf(
    path: PathBuf,
    entries: &Bound<'_, PyAny>,
    encoding: &str,
    octal: bool,
) -> PyResult<()> {
    let (py, encoding, mut header) = (entries.py(), convert::encoding(encoding)?, Vec::new());
    let (writer, mut file) = work(py, || {
        let (writer, mut file) = (MlfWriter::start(&mut header)?, OutputFile::create(path)?);
        file.write_with(|out| out.write_all(&header))?;
        Ok((writer.encoding(encoding).octal(octal), file))
    })?;
    for entry in entries.try_iter()? {
        let entry = entry_of(&entry?)?;
        brief(py, || file.write_with(|out| writer.write(&entry, out)))?;
    }
    work(py, || file.commit())
}

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct MlfIndex {
    inner: corpus::MlfIndex,
    states: Option<StateList>,
}

#[pymethods]
impl MlfIndex {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        states: Option<PathBuf>,
        #[pyo3(from_py_with = whole)] period: u32,
        read: Read,
    ) -> PyResult<Self> {
        if period == 0 {
            return Err(PyValueError::new_err("period cannot be 0"));
        }
        work(py, || {
            let inner = corpus::MlfIndex::build(path, &IndexOptions::new(&read.0).period(period))?;
            Ok(Self {
                inner,
                states: states.map(|path| StateList::read(path, &read.0)).transpose()?,
            })
        })
    }

    fn warnings(&self) -> Vec<String> {
        self.inner.skipped().iter().map(ToString::to_string).collect()
    }

    fn keys(&self) -> Vec<&str> {
        self.inner.entries().iter().map(IndexEntry::key).collect()
    }

    fn frames(&self, key: &str) -> PyResult<Option<usize>> {
        Ok(self.entry(key)?.frames())
    }

    fn labels<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyAny>> {
        let entry = self.entry(key)?;
        entry_object(py, &brief(py, || self.inner.labels(entry))?)
    }

    fn frame_labels<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Array<'py, i32>> {
        let entry = self.entry(key)?;
        Ok(int32s(
            py,
            brief(py, || self.inner.frame_labels(entry, self.states.as_ref()))?.classes(),
        ))
    }

    fn __contains__(&self, key: &str) -> bool {
        self.inner.find(key).is_some()
    }

    fn __len__(&self) -> usize {
        self.inner.entries().len()
    }
}

impl MlfIndex {
    fn entry(&self, key: &str) -> PyResult<&IndexEntry> {
        self.inner.find(key).ok_or_else(|| PyKeyError::new_err(key.to_owned()))
    }
}
