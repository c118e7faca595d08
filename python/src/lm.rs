//! `NgramLm`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ctcgraph::pipeline::PipelineError;
use ctcgraph::{Error, EstimateOptions, Input, LmText, Place};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::convert::{self, choice, made, texts, whole};
use crate::error::{OrRaise, warn};
use crate::file_stamp::{FileStamp, Fingerprint};
use crate::files::write_file;
use crate::graph::{GraphCompiler, Vocabulary, compiler};
use crate::lexicon::symbols::word_list;
use crate::lexicon::tokenizer::Tokenizer;
use crate::pickle::restored_from;
use crate::work::work;

const PICKLE_VERSION: u32 = 1;

/// A backoff n-gram language model, from an ARPA file of any order, a KenLM binary, or `estimate`.
///
/// Scores are natural logs. A binary is memory-mapped, and the pickle of a file's model holds the path
/// and not the n-grams. Both refuse a file that has changed.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct NgramLm {
    pub(crate) inner: ctcgraph::NgramLm,
    /// The absolute path of the file, or "" if there is none.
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
    fn _ensemble(py: Python<'_>, models: Vec<(Py<Self>, f32)>) -> PyResult<Self> {
        let models: Vec<_> =
            models.iter().map(|(lm, weight)| (lm.get().inner.clone(), *weight)).collect();
        Self::without_file(py, || ctcgraph::NgramLm::ensemble(&models))
    }

    /// Estimates an interpolated modified Kneser-Ney model, as the command `lm` does.
    ///
    /// Each of `sentences` is one sentence. With a `tokenizer`, each is any text, which is split into
    /// sentences and written as that model would write it, and `lm_unit="token"` counts tokens in place of
    /// words. `prune` has a count for each order, and `words` limits the vocabulary. N-grams past `memory`
    /// bytes go to temporary files, but the finished model is in memory.
    #[staticmethod]
    #[pyo3(signature = (
        sentences, order = 3, tokenizer = None, *, prune = Vec::new(), words = None, lm_unit = None,
        split = None, memory = None
    ))]
    fn estimate(
        sentences: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = whole)] order: usize,
        tokenizer: Option<&Bound<'_, PyAny>>,
        prune: Vec<u64>,
        words: Option<&Bound<'_, PyAny>>,
        lm_unit: Option<&str>,
        split: Option<&str>,
        #[pyo3(from_py_with = whole)] memory: Option<usize>,
    ) -> PyResult<Self> {
        let options = EstimateOptions::default().order(order).prune(prune);
        let options = options.text(lm_text(tokenizer, lm_unit, split)?);
        let options = memory.into_iter().fold(options, EstimateOptions::memory);
        let options =
            words.map(word_list).transpose()?.into_iter().fold(options, EstimateOptions::words);
        let (py, sentences) = (sentences.py(), texts(sentences)?);
        Self::without_file(py, || ctcgraph::NgramLm::estimate(&sentences, options))
    }

    /// A model with the words and the n-grams of both, in which this one has the share `weight`.
    #[pyo3(signature = (other, weight = 0.5))]
    fn interpolate(&self, other: &Bound<'_, PyAny>, weight: f64) -> PyResult<Self> {
        let (py, own, other) = (other.py(), self.listable(other.py())?, listable(other)?);
        Self::without_file(py, || own.interpolate(&other, weight))
    }

    /// Writes an ARPA file, which is gzipped if its name ends in `.gz`.
    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let lm = self.listable(py)?;
        write_file(py, &path, |out| lm.write_arpa(out))
    }

    /// The perplexity of `sentences`, which are read as by `estimate`. Unknown words count as `<unk>`.
    #[pyo3(signature = (sentences, tokenizer = None, *, lm_unit = None, split = None))]
    fn perplexity(
        &self,
        sentences: &Bound<'_, PyAny>,
        tokenizer: Option<&Bound<'_, PyAny>>,
        lm_unit: Option<&str>,
        split: Option<&str>,
    ) -> PyResult<f64> {
        let (py, how, sentences) =
            (sentences.py(), lm_text(tokenizer, lm_unit, split)?, texts(sentences)?);
        Ok(work(py, || self.inner.perplexity(&sentences, how))?.value())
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

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(arpa) = self.inner.arpa_text() {
            return restored_from::<Self>(py, (PICKLE_VERSION, PyBytes::new(py, arpa)))?
                .into_bound_py_any(py);
        }
        self.compare_file(py, |stamp, path| {
            if self.fingerprint.get().is_none() && FileStamp::of(path)? == stamp {
                let _ = self.fingerprint.set(stamp.fingerprint(path)?);
            }
            Ok(self.fingerprint.get().is_some())
        })?;
        (py.get_type::<Self>(), (&self.path, &self.encoding), self.fingerprint.get())
            .into_bound_py_any(py)
    }

    #[staticmethod]
    fn _restore(py: Python<'_>, version: u32, arpa: &[u8]) -> PyResult<Self> {
        if version != PICKLE_VERSION {
            return Err(PyValueError::new_err("the pickle needs a later ctcgraph"));
        }
        Self::without_file(py, || ctcgraph::NgramLm::of_arpa(arpa.into(), Vec::new()))
    }

    fn __setstate__(&self, py: Python<'_>, fingerprint: Fingerprint) -> PyResult<()> {
        self.compare_file(py, |stamp, path| stamp.matches(path, fingerprint))
    }
}

impl NgramLm {
    fn without_file(
        py: Python<'_>,
        make: impl FnOnce() -> ctcgraph::Result<ctcgraph::NgramLm> + Send,
    ) -> PyResult<Self> {
        let (inner, (path, encoding, stamp, fingerprint)) = (work(py, make)?, Default::default());
        warn(py, inner.warnings())?;
        Ok(Self { inner, path, encoding, stamp, fingerprint })
    }

    /// Listing the n-grams reads the file again, so it must be the same.
    fn listable(&self, py: Python<'_>) -> PyResult<&ctcgraph::NgramLm> {
        self.stamp.map(|_| self._check_path(py)).transpose()?;
        Ok(&self.inner)
    }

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

/// The same, for work that lists its n-grams.
pub(crate) fn listable(lm: &Bound<'_, PyAny>) -> PyResult<ctcgraph::NgramLm> {
    made::<NgramLm>(lm)?.get().listable(lm.py()).cloned()
}

fn lm_text(
    units: Option<&Bound<'_, PyAny>>,
    lm_unit: Option<&str>,
    split: Option<&str>,
) -> PyResult<LmText> {
    let Some(units) = units else {
        let misplaced =
            lm_unit.or(split).map(|_| PyTypeError::new_err("lm_unit and split need a tokenizer"));
        return misplaced.map_or(Ok(LmText::default()), Err);
    };
    let how = match units.is_instance_of::<Vocabulary>() || units.is_instance_of::<GraphCompiler>()
    {
        true => LmText::written_by(compiler(units)?.tokenizer()),
        false => LmText::written_by(made::<Tokenizer>(units)?.get().inner(units.py())?),
    };
    let how = how.split(choice("split", split.unwrap_or("auto"))?);
    match lm_unit {
        None => Ok(how),
        Some(unit @ ("word" | "token")) => Ok(how.tokens(unit == "token")),
        Some(other) => {
            Err(PyValueError::new_err(format!("lm_unit is 'word' or 'token', not {other:?}")))
        }
    }
}
