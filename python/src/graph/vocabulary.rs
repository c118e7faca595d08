//! `Vocabulary`.

use std::path::PathBuf;

use ctcgraph::pipeline::read_lang;
use ctcgraph::{
    Label, Silence, TextError, TokenizerOptions, lexicon_fsa, lexicon_fsa_disambig,
    vocabulary_from_fsa,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::convert::{choice, whole};
use crate::fsa::single::Fsa;
use crate::lexicon::dictionary::{Lexicon, warn_of};
use crate::lexicon::names::Names;
use crate::lexicon::symbols::{SymbolTable, model_units, table};
use crate::pickle::{Reduced, dump, load, restored_from};
use crate::work::work;

/// A lexicon in ids, from which word graphs and decoding graphs are built.
///
/// The lexicon and the tables are objects or paths. Without a `words` table, words are numbered as
/// icefall numbers them. `blank`, `blank_id` and `language` are as for a `Tokenizer`. With
/// `normalize`, the lexicon's units are matched with the tokens in that normal form. A word delimiter
/// that no pronunciation has is the optional silence.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Vocabulary {
    pub(crate) inner: ctcgraph::Vocabulary,
}

/// The keywords that say which table it is, and which of its tokens is the blank.
pub(crate) fn table_options(
    blank: Option<String>,
    blank_id: Option<Label>,
    language: Option<String>,
) -> PyResult<TokenizerOptions> {
    let options =
        language.into_iter().fold(TokenizerOptions::default(), TokenizerOptions::language);
    match (blank, blank_id) {
        (Some(_), Some(_)) => Err(PyTypeError::new_err("blank and blank_id exclude each other")),
        (Some(symbol), None) => Ok(options.blank(symbol)),
        (None, id) => Ok(id.into_iter().fold(options, TokenizerOptions::blank_id)),
    }
}

/// The word, the tokens and the score of each pronunciation.
#[derive(Serialize, Deserialize)]
enum Stored {
    V1(Vec<(Label, Vec<Label>, f32)>),
}

#[pymethods]
impl Vocabulary {
    #[new]
    #[pyo3(signature = (lexicon, tokens, words = None, *, blank = None, blank_id = None, language = None, normalize = None))]
    fn new(
        py: Python<'_>,
        lexicon: &Bound<'_, PyAny>,
        tokens: &Bound<'_, PyAny>,
        words: Option<&Bound<'_, PyAny>>,
        blank: Option<String>,
        #[pyo3(from_py_with = whole)] blank_id: Option<Label>,
        language: Option<String>,
        normalize: Option<&str>,
    ) -> PyResult<Self> {
        let options = table_options(blank, blank_id, language)?;
        let form = normalize.map(|name| choice("normalize", name)).transpose()?;
        let options = form.into_iter().fold(options, TokenizerOptions::normalize);
        let lexicon = match lexicon.cast::<Lexicon>() {
            Ok(lexicon) => lexicon.clone(),
            Err(_) => Bound::new(py, Lexicon::new(lexicon)?)?,
        };
        let lexicon = &lexicon.get().inner;
        let (units, words) = (model_units(tokens, &options)?, words.map(table).transpose()?);
        work(py, || {
            Ok(Self { inner: ctcgraph::Vocabulary::for_model(lexicon, &units, words, &options)? })
        })
    }

    /// Reads a lang directory: `tokens.txt`, `words.txt`, and `L.fst.txt` or `lexicon.txt`.
    #[staticmethod]
    #[pyo3(signature = (lang, *, blank = None, blank_id = None))]
    fn read(
        py: Python<'_>,
        lang: PathBuf,
        blank: Option<String>,
        #[pyo3(from_py_with = whole)] blank_id: Option<Label>,
    ) -> PyResult<Self> {
        let options = table_options(blank, blank_id, None)?;
        let inner = work(py, || read_lang(lang, &options))?;
        warn_of(py, inner.problems())?;
        Ok(Self { inner })
    }

    /// Reads the pronunciations and the optional silence out of the transducer L.
    #[staticmethod]
    #[pyo3(signature = (fsa, tokens, words, *, blank = 0))]
    fn from_fsa(
        py: Python<'_>,
        fsa: &Fsa,
        tokens: &Bound<'_, PyAny>,
        words: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = whole)] blank: Label,
    ) -> PyResult<Self> {
        let (tokens, words) = (table(tokens)?, table(words)?);
        work(py, || Ok(Self { inner: vocabulary_from_fsa(&fsa.inner, tokens, blank, words)? }))
    }

    /// A copy in which the token `symbol` may come at the start and after each word. None removes
    /// the optional silence.
    #[pyo3(signature = (symbol, probability = 0.5))]
    fn with_silence(
        &self,
        py: Python<'_>,
        symbol: Option<&str>,
        probability: f64,
    ) -> PyResult<Self> {
        let silence = |symbol: &str| -> ctcgraph::Result<Silence> {
            let missing =
                || TextError::MissingSymbol { role: "the silence", symbol: symbol.into() };
            Ok(Silence::new(self.inner.tokens().id(symbol).ok_or_else(missing)?, probability)?)
        };
        work(py, || {
            Ok(Self { inner: self.inner.clone().with_silence(symbol.map(silence).transpose()?)? })
        })
    }

    /// Builds L or, given `Lexicon.disambiguation()`, L_disambig.
    #[pyo3(signature = (disambiguation = None))]
    fn to_fsa(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = whole)] disambiguation: Option<Vec<Option<u32>>>,
    ) -> PyResult<Fsa> {
        let inner = work(py, || match disambiguation {
            Some(disambiguation) => lexicon_fsa_disambig(&self.inner, &disambiguation),
            None => lexicon_fsa(&self.inner),
        })?;
        Ok(Fsa::named(inner, Names::of_words(&self.inner)))
    }

    /// The tokens and the log-probability of each pronunciation of the word with this id.
    fn spellings(&self, #[pyo3(from_py_with = whole)] word: Label) -> Vec<(&[Label], f32)> {
        self.inner.spellings(word).map(|spelling| (spelling.tokens, spelling.score)).collect()
    }

    /// The classes of the model.
    #[getter]
    fn tokens(&self) -> SymbolTable {
        self.inner.tokens().into()
    }

    /// The words, of which some may have no pronunciation.
    #[getter]
    fn words(&self) -> SymbolTable {
        self.inner.words().into()
    }

    /// The id of the blank among the tokens.
    #[getter]
    fn blank(&self) -> Label {
        self.inner.blank()
    }

    /// The token and the probability of the optional silence, or None.
    #[getter]
    fn silence(&self) -> Option<(Label, f64)> {
        self.inner.silence().map(|silence| (silence.token(), silence.probability()))
    }

    fn __repr__(&self) -> String {
        format!("<Vocabulary of {} pronunciations>", self.inner.iter().len())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        let spellings = self.inner.iter().map(|(word, way)| (word, way.tokens.into(), way.score));
        let stored = dump(py, &Stored::V1(spellings.collect()))?;
        let state = (
            stored,
            self.tokens(),
            self.blank(),
            self.words(),
            self.silence(),
            self.inner.frame_shift(),
        );
        restored_from::<Self>(py, state)
    }

    #[staticmethod]
    #[pyo3(signature = (stored, tokens, blank, words, silence, frame_shift = None))]
    fn _restore(
        py: Python<'_>,
        stored: &[u8],
        tokens: &SymbolTable,
        blank: Label,
        words: &SymbolTable,
        silence: Option<(Label, f64)>,
        frame_shift: Option<f64>,
    ) -> PyResult<Self> {
        let Stored::V1(spellings) = load(py, stored)?;
        work(py, || {
            let (tokens, words) = (tokens.inner.clone(), words.inner.clone());
            let silence = silence.map(|(token, probability)| Silence::new(token, probability));
            let inner = ctcgraph::Vocabulary::from_ids(spellings, tokens, blank, words)?;
            Ok(Self {
                inner: inner.with_frame_shift(frame_shift).with_silence(silence.transpose()?)?,
            })
        })
    }
}
