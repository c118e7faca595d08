//! N-gram models, and the decoder that queries them.

use std::ffi::OsString;
use std::path::PathBuf;

use ctcgraph::{Input, LmOptions, LmVocabulary};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{self, choice, texts};
use crate::error::warn;
use crate::search_options::{copy_collections, lm_options};
use crate::stream::Stream;
use crate::tokenizer::Tokenizer;
use crate::work::{brief, work};

/// A backoff n-gram language model, from an ARPA file of any order or a KenLM binary.
///
/// A binary is memory-mapped, so the file must not change while the model is in use. Scores are
/// natural logs. A pickle holds the path, not the n-grams.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct NgramLm {
    inner: ctcgraph::NgramLm,
    /// The absolute path of the file.
    #[pyo3(get)]
    path: OsString,
    encoding: String,
}

#[pymethods]
impl NgramLm {
    #[new]
    #[pyo3(signature = (path, encoding = "utf-8"))]
    fn new(py: Python<'_>, path: PathBuf, encoding: &str) -> PyResult<Self> {
        let of_words = convert::encoding(encoding)?;
        let inner =
            work(py, || ctcgraph::NgramLm::read_from(Input::open(&path)?, of_words, |_| ()))?;
        warn(py, inner.warnings())?;
        Ok(Self { inner, path: std::path::absolute(path)?.into(), encoding: encoding.into() })
    }

    /// The length of the longest n-grams.
    #[getter]
    fn order(&self) -> usize {
        self.inner.order()
    }

    /// The vocabulary, including `<unk>`, `<s>` and `</s>`.
    #[getter]
    fn words(&self) -> Vec<&str> {
        self.inner.words().collect()
    }

    /// The log-probability of a sentence, from `<s>` to `</s>`. Unknown words are scored as `<unk>`.
    fn score(&self, sentence: &str) -> f64 {
        self.inner.score(sentence)
    }

    /// For each word: its log-probability after those before it, the length of the n-gram that
    /// matched, and whether it is unknown. No `<s>` or `</s>` is added.
    fn word_scores(&self, words: &Bound<'_, PyAny>) -> PyResult<Vec<(f32, usize, bool)>> {
        let words = texts(words)?;
        let scores = self.inner.word_scores(words.iter().map(|word| &**word));
        Ok(scores.map(|word| (word.score, word.order, word.is_unknown)).collect())
    }

    fn __contains__(&self, word: &str) -> bool {
        self.inner.contains(word)
    }

    fn __repr__(&self) -> String {
        format!("<NgramLm of order {}, {} words>", self.order(), self.inner.words().len())
    }

    fn __getnewargs__(&self) -> (&OsString, &str) {
        (&self.path, &self.encoding)
    }
}

type Arguments = (Py<Tokenizer>, Option<Py<NgramLm>>);

/// CTC prefix beam search with an n-gram model and an open vocabulary, for `decode`. It needs no
/// graph. Threads can share it.
///
/// `tokenizer` is a `Tokenizer`, or the table or model folder to make one from. `lm` is an `NgramLm`
/// or its path; with None, only the acoustic scores and the hotwords count. `words` replaces the
/// model's vocabulary. `lm_unit` says whether the model is over `"word"`s or `"token"`s, if the guess
/// is wrong. Any keyword of `decode` may be given here, and is then the default of every call.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct LmDecoder {
    inner: ctcgraph::LmDecoder,
    /// For pickling.
    arguments: Arguments,
    keywords: Py<PyDict>,
}

#[pymethods]
impl LmDecoder {
    #[new]
    #[pyo3(signature = (tokenizer, lm, *, words = None, lm_unit = None, **options))]
    fn new<'py>(
        tokenizer: &Bound<'py, PyAny>,
        lm: Option<&Bound<'py, PyAny>>,
        words: Option<&Bound<'py, PyAny>>,
        lm_unit: Option<&str>,
        options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let (py, tokenizer) = (tokenizer.py(), made::<Tokenizer>(tokenizer)?);
        let (lm, keywords) =
            (lm.map(made::<NgramLm>).transpose()?, options.unwrap_or_else(|| PyDict::new(py)));
        copy_collections(&keywords)?;
        let options = lm_options(LmOptions::default(), &keywords)?;
        let mut vocabulary = LmVocabulary::default();
        if let Some(unit) = lm_unit {
            vocabulary = vocabulary.unit(choice("lm_unit", unit)?);
            keywords.set_item("lm_unit", unit)?;
        }
        if let Some(words) = words.map(word_list).transpose()? {
            keywords.set_item("words", &words)?;
            vocabulary = vocabulary.words(words);
        }
        let (units, model) = (&tokenizer.get().inner, lm.as_ref().map(|lm| &lm.get().inner));
        let prepared = work(py, || match model {
            Some(model) => ctcgraph::LmDecoder::with_vocabulary(units, model, &vocabulary),
            None => ctcgraph::LmDecoder::without_lm(units),
        })?;
        warn(py, prepared.warnings())?;
        let inner = with_options(py, &prepared, options)?;
        Ok(Self { inner, arguments: (tokenizer, lm), keywords: keywords.unbind() })
    }

    /// The model, or None.
    #[getter]
    fn lm(&self) -> Option<&Py<NgramLm>> {
        self.arguments.1.as_ref()
    }

    /// Starts to decode one utterance whose frames come in chunks. It takes the keywords of `decode`.
    #[pyo3(signature = (**options))]
    fn stream(&self, py: Python<'_>, options: Option<Bound<'_, PyDict>>) -> PyResult<Stream> {
        Ok(Stream::with_lm(self.configured(&options.unwrap_or_else(|| PyDict::new(py)))?))
    }

    fn __repr__(&self) -> String {
        let (alpha, beta) = self.inner.options().weights();
        format!("<LmDecoder with alpha {alpha}, beta {beta}>")
    }

    fn __getnewargs_ex__(&self) -> (&Arguments, &Py<PyDict>) {
        (&self.arguments, &self.keywords)
    }
}

impl LmDecoder {
    pub(crate) fn configured(&self, keywords: &Bound<'_, PyDict>) -> PyResult<ctcgraph::LmDecoder> {
        match lm_options(self.inner.options().clone(), keywords)? {
            options if options == *self.inner.options() => Ok(self.inner.clone()),
            options => with_options(keywords.py(), &self.inner, options),
        }
    }
}

fn with_options(
    py: Python<'_>,
    decoder: &ctcgraph::LmDecoder,
    options: LmOptions,
) -> PyResult<ctcgraph::LmDecoder> {
    let decoder = brief(py, || decoder.with_options(options))?;
    warn(py, decoder.warnings())?;
    Ok(decoder)
}

/// An `NgramLm`, or its path.
pub(crate) fn model(lm: &Bound<'_, PyAny>) -> PyResult<ctcgraph::NgramLm> {
    Ok(made::<NgramLm>(lm)?.get().inner.clone())
}

/// `value` if it is a `Class`, and else `Class(value)`.
fn made<Class: pyo3::PyClass>(value: &Bound<'_, PyAny>) -> PyResult<Py<Class>> {
    let object = match value.is_instance_of::<Class>() {
        true => value.clone(),
        false => value.py().get_type::<Class>().call1((value,))?,
    };
    Ok(object.cast_into::<Class>()?.unbind())
}

fn word_list(words: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let Ok(path) = words.extract::<PathBuf>() else {
        return Ok(texts(words)?.iter().map(ToString::to_string).collect());
    };
    let table = work(words.py(), || Ok(ctcgraph::SymbolTable::read_words(path)?))?;
    Ok(table.iter().map(|(word, _)| word.into()).collect())
}
