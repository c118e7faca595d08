//! The decoder that queries an n-gram model.

use ctcgraph::{DecodeError, LmOptions, LmVocabulary, ModelKind, WordScorer};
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

pub(super) type Arguments = (Py<Tokenizer>, Option<Py<NgramLm>>);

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
        let arguments = (tokenizer, lm);
        let inner =
            ctcgraph::LmDecoder(scorer(ModelKind::Ctc, &arguments, words, lm_unit, &keywords)?);
        Ok(Self { inner, arguments, keywords: keywords.unbind() })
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
        let (alpha, beta) = self.inner.0.weights();
        format!("<LmDecoder with alpha {alpha}, beta {beta}>")
    }

    fn __getnewargs_ex__(&self) -> (&Arguments, &Py<PyDict>) {
        (&self.arguments, &self.keywords)
    }
}

impl LmDecoder {
    pub(crate) fn configured(&self, keywords: &Bound<'_, PyDict>) -> PyResult<ctcgraph::LmDecoder> {
        configured(&self.inner.0, keywords).map(ctcgraph::LmDecoder)
    }
}

/// It leaves in `keywords` all that would make it again.
pub(super) fn scorer(
    kind: ModelKind,
    (tokenizer, lm): &Arguments,
    words: Option<&Bound<'_, PyAny>>,
    lm_unit: Option<&str>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<WordScorer> {
    let py = keywords.py();
    copy_collections(keywords)?;
    let options = lm_options(LmOptions::default(), keywords)?;
    let (mut vocabulary, has_vocabulary) = (LmVocabulary::default(), words.is_some());
    if let Some(unit) = lm_unit {
        vocabulary = vocabulary.unit(choice("lm_unit", unit)?);
        keywords.set_item("lm_unit", unit)?;
    }
    if let Some(words) = words.map(word_list).transpose()? {
        keywords.set_item("words", &words)?;
        vocabulary = vocabulary.words(words);
    }
    let (units, model) =
        (tokenizer.get().inner(py)?, lm.as_ref().map(|lm| (&lm.get().inner, &vocabulary)));
    let prepared = work(py, || match model {
        None if has_vocabulary => Err(DecodeError::WordsWithoutModel.into()),
        model => WordScorer::new(kind, units, model),
    })?;
    warn(py, prepared.warnings())?;
    with_options(py, &prepared, options)
}

/// `scorer` with the keywords of one call.
pub(super) fn configured(
    scorer: &WordScorer,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<WordScorer> {
    match lm_options(scorer.options().clone(), keywords)? {
        options if options == *scorer.options() => Ok(scorer.clone()),
        options => with_options(keywords.py(), scorer, options),
    }
}

fn with_options(py: Python<'_>, scorer: &WordScorer, options: LmOptions) -> PyResult<WordScorer> {
    let scorer = brief(py, || scorer.with_options(options))?;
    warn(py, scorer.warnings())?;
    Ok(scorer)
}
