//! `NgramLm`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ctcgraph::pipeline::PipelineError;
use ctcgraph::{Error, Input, Place};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::made;
use crate::convert::{self, texts};
use crate::error::{OrRaise, warn};
use crate::file_stamp::{FileStamp, Fingerprint};
use crate::work::work;

/// A backoff n-gram language model, from an ARPA file of any order or a KenLM binary.
///
/// Scores are natural logs. A binary is memory-mapped, and a pickle holds the path and not the n-grams.
/// Both refuse a file that has changed.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct NgramLm {
    pub(crate) inner: ctcgraph::NgramLm,
    /// The absolute path of the file.
    #[pyo3(get)]
    path: OsString,
    encoding: String,
    /// From before the file was read. A model that is not one file's has none.
    stamp: Option<FileStamp>,
    fingerprint: OnceLock<Fingerprint>,
}

#[pymethods]
impl NgramLm {
    #[new]
    #[pyo3(signature = (path, encoding = "utf-8"))]
    fn new(py: Python<'_>, path: PathBuf, encoding: &str) -> PyResult<Self> {
        let of_words = convert::encoding(encoding)?;
        let (stamp, inner) = work(py, || {
            let stamp = FileStamp::of(&path).ok();
            Ok((stamp, ctcgraph::NgramLm::read_from(Input::open(&path)?, of_words, |_| ())?))
        })?;
        warn(py, inner.warnings())?;
        let (path, encoding) = (std::path::absolute(path)?.into(), encoding.into());
        Ok(Self { inner, path, encoding, stamp, fingerprint: OnceLock::new() })
    }

    /// The weighted mean of the models' scores.
    #[staticmethod]
    fn _interpolate(py: Python<'_>, models: Vec<(Py<Self>, f32)>) -> PyResult<Self> {
        let models: Vec<_> =
            models.iter().map(|(lm, weight)| (lm.get().inner.clone(), *weight)).collect();
        let inner = work(py, || ctcgraph::NgramLm::interpolate(&models))?;
        let (path, encoding, stamp, fingerprint) = Default::default();
        Ok(Self { inner, path, encoding, stamp, fingerprint })
    }

    /// The length of the longest n-grams.
    #[getter]
    fn order(&self) -> usize {
        self.inner.order()
    }

    /// The vocabulary, including `<unk>`, `<s>` and `</s>`. A binary from `build_binary -v` lists none.
    #[getter]
    fn words(&self, py: Python<'_>) -> PyResult<Vec<&str>> {
        Ok(self.checked(py)?.words().collect())
    }

    /// The log-probability of a sentence, from `<s>` to `</s>`. Unknown words are scored as `<unk>`.
    fn score(&self, py: Python<'_>, sentence: &str) -> PyResult<f64> {
        Ok(self.checked(py)?.score(sentence))
    }

    /// For each word: its log-probability after those before it, the length of the n-gram that
    /// matched, and whether it is unknown. No `<s>` or `</s>` is added.
    fn word_scores(&self, words: &Bound<'_, PyAny>) -> PyResult<Vec<(f32, usize, bool)>> {
        let (lm, words) = (self.checked(words.py())?, texts(words)?);
        let scores = lm.word_scores(words.iter().map(|word| &**word));
        Ok(scores.map(|word| (word.score, word.order, word.is_unknown)).collect())
    }

    /// As `word_scores` for the last word, with those that can affect later scores.
    fn _advance(
        &self,
        py: Python<'_>,
        words: Vec<String>,
    ) -> PyResult<(f32, usize, bool, Vec<String>)> {
        let lm = self.checked(py)?;
        let known = |word: &String| if lm.contains(word) { word.clone() } else { "<unk>".into() };
        let last = lm.word_scores(words.iter().map(String::as_str)).last();
        let last = last.ok_or_else(|| PyValueError::new_err("there is no word to score"))?;
        let history = words[words.len() - last.history..].iter().map(known).collect();
        Ok((last.score, last.order, last.is_unknown, history))
    }

    /// Those of `words` that it has.
    fn _known(&self, words: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
        let lm = self.checked(words.py())?;
        Ok(texts(words)?.iter().filter(|word| lm.contains(word)).map(ToString::to_string).collect())
    }

    /// Checks that the file at its path is the one that was read.
    fn _check_path(&self, py: Python<'_>) -> PyResult<()> {
        self.compare_file(py, |stamp, path| Ok(FileStamp::of(path)? == stamp))
    }

    fn __contains__(&self, py: Python<'_>, word: &str) -> PyResult<bool> {
        Ok(self.checked(py)?.contains(word))
    }

    fn __repr__(&self) -> String {
        format!("<NgramLm of order {}, {} words>", self.order(), self.inner.num_words())
    }

    fn __getnewargs__(&self) -> (&OsString, &str) {
        (&self.path, &self.encoding)
    }

    fn __getstate__(&self, py: Python<'_>) -> PyResult<Option<Fingerprint>> {
        self.compare_file(py, |stamp, path| {
            if self.fingerprint.get().is_none() && FileStamp::of(path)? == stamp {
                let _ = self.fingerprint.set(stamp.fingerprint(path)?);
            }
            Ok(self.fingerprint.get().is_some())
        })?;
        Ok(self.fingerprint.get().copied())
    }

    fn __setstate__(&self, py: Python<'_>, fingerprint: Fingerprint) -> PyResult<()> {
        self.compare_file(py, |stamp, path| stamp.matches(path, fingerprint))
    }
}

impl NgramLm {
    fn checked(&self, py: Python<'_>) -> PyResult<&ctcgraph::NgramLm> {
        self.inner.check_file().map(|()| &self.inner).or_raise(py)
    }

    fn compare_file(
        &self,
        py: Python<'_>,
        is_same: impl FnOnce(FileStamp, &Path) -> std::io::Result<bool> + Send,
    ) -> PyResult<()> {
        let path = Path::new(&self.path);
        work(py, || match self.stamp.map(|stamp| is_same(stamp, path)) {
            Some(Ok(true)) => Ok(()),
            Some(Err(cause)) => Err(Error::at(Place::file(path), cause)),
            _ => Err(Error::at(Place::file(path), PipelineError::ChangedModel)),
        })
    }
}

/// An `NgramLm`, or its path.
pub(crate) fn model(lm: &Bound<'_, PyAny>) -> PyResult<ctcgraph::NgramLm> {
    Ok(made::<NgramLm>(lm)?.get().inner.clone())
}
