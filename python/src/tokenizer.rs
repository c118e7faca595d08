//! `Tokenizer`.

use ctcgraph::{Label, ModelSettings, TokenizerOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{choice, name_of, texts, whole};
use crate::error::warn;
use crate::ids::{TokenIds, UnknownCounts};
use crate::pieces::SentencePiece;
use crate::symbols::{SymbolTable, model_table};
use crate::work::{work, work_of_size};

/// Turns texts into the ids of a token table.
///
/// `tokens` is a `SymbolTable`, its path, or a Hugging Face model folder, which also gives the blank,
/// the unknown token, the word delimiter and the letter case. `bpe` is a `SentencePiece` model or its
/// path, whose ids `tokens` may replace. The other options are those of the command line.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Tokenizer {
    pub(crate) inner: ctcgraph::Tokenizer,
    /// For pickling.
    keywords: Py<PyDict>,
}

#[pymethods]
impl Tokenizer {
    #[new]
    #[pyo3(
        signature = (tokens = None, *, bpe = None, **options),
        text_signature = "(tokens=None, *, bpe=None, unit=None, language=None, blank=None, \
            blank_id=None, oov=None, on_oov='map', case=None, normalize=None, special_tokens=False, \
            punctuation='keep', whitespace='unicode', delimiter=None, delimiter_at=None)"
    )]
    fn new(
        py: Python<'_>,
        tokens: Option<&Bound<'_, PyAny>>,
        bpe: Option<&Bound<'_, PyAny>>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let keywords = options.unwrap_or_else(|| PyDict::new(py));
        let misplaced: &[_] =
            if bpe.is_some() { &["unit", "delimiter", "delimiter_at"] } else { &[] };
        let options = tokenizer_options(&keywords, misplaced)?;
        let (tokens, settings) =
            tokens.map(|tokens| model_table(tokens, &options)).transpose()?.unzip();
        let settings = settings.unwrap_or_default();
        let settings = if bpe.is_some() { settings.for_pieces() } else { settings };
        keep_for_pickles(&keywords, &settings)?;
        let options = options.with_defaults(settings);
        let inner = match (tokens, bpe) {
            (tokens, Some(bpe)) => {
                let bpe = match bpe.cast::<SentencePiece>() {
                    Ok(bpe) => bpe.clone(),
                    Err(_) => Bound::new(py, SentencePiece::new(bpe)?)?,
                };
                let model = bpe.get().inner.clone();
                keywords.set_item("bpe", bpe)?;
                let tokens = tokens.unwrap_or_else(|| model.table().clone());
                work(py, || Ok(ctcgraph::Tokenizer::for_pieces(model, tokens, &options)?))?
            }
            (Some(tokens), None) => work(py, || Ok(ctcgraph::Tokenizer::new(tokens, &options)?))?,
            (None, None) => return Err(PyTypeError::new_err("a tokenizer needs tokens or bpe")),
        };
        Ok(Self { inner, keywords: keywords.unbind() })
    }

    /// Encodes a batch of texts. Unknown units are counted in the result's `unknowns`, and
    /// summarised in a `DataWarning` unless `warn` is false.
    #[pyo3(signature = (texts, *, warn = true))]
    fn encode(&self, texts: &Bound<'_, PyAny>, warn: bool) -> PyResult<TokenIds> {
        encode(&self.inner, texts, warn)
    }

    /// The token table.
    #[getter]
    fn table(&self) -> SymbolTable {
        self.inner.table().into()
    }

    /// The id of the blank.
    #[getter]
    fn blank(&self) -> Label {
        self.inner.blank()
    }

    /// The id that stands for unknown units, or None.
    #[getter]
    fn oov(&self) -> Option<Label> {
        self.inner.oov()
    }

    /// The number of outputs that the model needs.
    #[getter]
    fn num_classes(&self) -> usize {
        self.inner.table().num_classes()
    }

    fn __repr__(&self) -> String {
        format!("<Tokenizer of {} classes>", self.num_classes())
    }

    fn __getnewargs_ex__(&self) -> ((SymbolTable,), &Py<PyDict>) {
        ((self.table(),), &self.keywords)
    }
}

/// A pickle stores the table and not its folder, so the folder's settings are added to the
/// keywords.
fn keep_for_pickles(keywords: &Bound<'_, PyDict>, settings: &ModelSettings) -> PyResult<()> {
    let is_unset =
        |name| PyResult::Ok(keywords.get_item(name)?.is_none_or(|value| value.is_none()));
    let has_no_blank_id = is_unset("blank_id")?;
    for (name, value) in [
        ("blank", settings.blank.clone().filter(|_| has_no_blank_id)),
        ("oov", settings.oov.clone()),
        ("delimiter", settings.delimiter.clone()),
        ("delimiter_at", settings.delimiter_at.as_ref().map(name_of)),
        ("case", settings.case.as_ref().map(name_of)),
        ("unit", settings.unit.as_ref().map(name_of)),
    ] {
        if value.is_some() && is_unset(name)? {
            keywords.set_item(name, value)?;
        }
    }
    if settings.special_tokens {
        keywords.set_item("special_tokens", true)?;
    }
    keywords.call_method1("pop", ("language", None::<&str>)).map(drop)
}

pub(crate) fn encode(
    tokenizer: &ctcgraph::Tokenizer,
    batch: &Bound<'_, PyAny>,
    warns: bool,
) -> PyResult<TokenIds> {
    let (py, texts) = (batch.py(), texts(batch)?);
    let (inner, unknowns) = work_of_size(py, texts.iter().map(|text| text.len()).sum(), || {
        Ok(tokenizer.encode(&texts)?)
    })?;
    warn(py, (warns && !unknowns.is_empty()).then_some(&unknowns))?;
    let unknowns = UnknownCounts::Tallied(unknowns);
    Ok(TokenIds { inner, table: Some(tokenizer.table().clone()), unknowns })
}

/// Keywords in `misplaced` would have no effect, so they are errors.
pub(crate) fn tokenizer_options(
    keywords: &Bound<'_, PyDict>,
    misplaced: &[&str],
) -> PyResult<TokenizerOptions> {
    let mut options = TokenizerOptions::default();
    for (name, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        let name = &*name.to_string();
        let any = &value;
        let not_text = |_| PyTypeError::new_err(format!("{name} must be a string, not {any:?}"));
        let value = any.extract::<String>().map_err(not_text);
        options = match name {
            _ if misplaced.contains(&name) => {
                return Err(PyTypeError::new_err(format!("{name} does not apply to these units")));
            }
            "unit" => options.unit(choice(name, &value?)?),
            "blank" => options.blank(value?),
            "blank_id" if keywords.get_item("blank")?.is_some_and(|blank| !blank.is_none()) => {
                return Err(PyTypeError::new_err("blank and blank_id exclude each other"));
            }
            "blank_id" => options.blank_id(whole(any)?),
            "language" => options.language(value?),
            "normalize" => options.normalize(choice(name, &value?)?),
            "special_tokens" => options.special_tokens(any.extract()?),
            "oov" => options.oov(value?),
            "on_oov" => options.on_oov(choice(name, &value?)?),
            "case" => options.case(choice(name, &value?)?),
            "punctuation" => options.punctuation(choice(name, &value?)?),
            "whitespace" => options.whitespace(choice(name, &value?)?),
            "delimiter" => options.delimiter(value?),
            "delimiter_at" => options.delimiter_at(choice(name, &value?)?),
            _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
        };
    }
    Ok(options)
}
