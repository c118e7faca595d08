//! The decoder that queries an n-gram model.

use ctcgraph::{DecodeError, LmOptions, LmVocabulary};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::options::{copy_collections, lm_options};
use super::stream::Stream;
use crate::convert::{choice, made};
use crate::error::warn;
use crate::lexicon::symbols::word_list;
use crate::lexicon::tokenizer::Tokenizer;
use crate::lm::NgramLm;
use crate::work::{brief, work};

type Arguments = (Py<Tokenizer>, Option<Py<NgramLm>>);

/// CTC prefix beam search with an n-gram model and an open vocabulary, for `decode`. It needs no
/// graph. Threads can share it.
///
/// `tokenizer` is a `Tokenizer`, or the table or model folder to make one from. `lm` is an `NgramLm`
/// or its path; with None, only the acoustic scores and the hotwords count. `words` replaces the
/// model's vocabulary. `lm_unit` says whether the model is over `"word"`s, `"token"`s or `"letter"`s, if the guess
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
        let (mut vocabulary, has_vocabulary) = (LmVocabulary::default(), words.is_some());
        if let Some(unit) = lm_unit {
            vocabulary = vocabulary.unit(choice("lm_unit", unit)?);
            keywords.set_item("lm_unit", unit)?;
        }
        if let Some(words) = words.map(word_list).transpose()? {
            keywords.set_item("words", &words)?;
            vocabulary = vocabulary.words(words);
        }
        let (units, model) = (tokenizer.get().inner(py)?, lm.as_ref().map(|lm| &lm.get().inner));
        let prepared = work(py, || match model {
            Some(model) => ctcgraph::LmDecoder::with_vocabulary(units, model, &vocabulary),
            None if has_vocabulary => Err(DecodeError::WordsWithoutModel.into()),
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
        let (alpha, beta) = self.inner.weights();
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
