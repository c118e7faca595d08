//! `Tokenizer`.

use std::sync::OnceLock;

use ctcgraph::{Case, DelimiterAt, Label, ModelUnits, TokenizerOptions, Unit, WordMark};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::ids::{TokenIds, UnknownCounts};
use super::names::Names;
use super::pieces::SentencePiece;
use super::symbols::{SymbolTable, model_units};
use crate::convert::{choice, integers, texts, whole};
use crate::error::warn;
use crate::pickle::{Reduced, restored_from};
use crate::work::{work, work_of_size};

/// Turns texts into the ids of a model's classes, and back.
///
/// `tokens` is a model's folder, its `tokenizer.json`, a `SymbolTable` or its path, or a list of labels.
/// The blank, the unknown token, the letter case and the marks of words follow from it. `bpe` is a
/// `SentencePiece` model or its path, whose ids `tokens` may replace. The other options are those of the
/// command line.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Tokenizer {
    inner: OnceLock<ctcgraph::Tokenizer>,
    /// A pickle of version 1 is a call of `__new__` alone, with arguments whose defaults were others.
    arguments: Option<(Py<PyTuple>, Py<PyDict>)>,
}

#[pymethods]
impl Tokenizer {
    #[new]
    #[pyo3(
        signature = (*arguments, **keywords),
        text_signature = "(tokens=None, *, bpe=None, unit=None, language=None, blank=None, \
            blank_id=None, oov=None, on_oov='map', case=None, normalize=None, special_tokens=None, \
            punctuation='keep', whitespace='unicode', delimiter=None, delimiter_at=None, word_mark=None)"
    )]
    fn new(arguments: Bound<'_, PyTuple>, keywords: Option<Bound<'_, PyDict>>) -> Self {
        let keywords = keywords.unwrap_or_else(|| PyDict::new(arguments.py()));
        Self { inner: OnceLock::new(), arguments: Some((arguments.unbind(), keywords.unbind())) }
    }

    #[pyo3(signature = (tokens = None, *, bpe = None, **options))]
    fn __init__(
        &self,
        py: Python<'_>,
        tokens: Option<&Bound<'_, PyAny>>,
        bpe: Option<&Bound<'_, PyAny>>,
        options: Option<Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        let misplaced: &[_] =
            if bpe.is_some() { &["unit", "delimiter", "delimiter_at", "word_mark"] } else { &[] };
        let options = tokenizer_options(&options.unwrap_or_else(|| PyDict::new(py)), misplaced)?;
        let units = units_of(tokens, bpe, &options)?;
        let inner = work(py, || Ok(ctcgraph::Tokenizer::new(units, &options)?))?;
        self.inner.set(inner).map_err(|_| PyTypeError::new_err("a tokenizer cannot be changed"))
    }

    /// Encodes a batch of texts. Unknown units are counted in the result's `unknowns`, and
    /// summarised in a `DataWarning` unless `warn` is false.
    #[pyo3(signature = (texts, *, warn = true))]
    fn encode(&self, texts: &Bound<'_, PyAny>, warn: bool) -> PyResult<TokenIds> {
        encode(self.inner(texts.py())?, texts, warn)
    }

    /// The text of each list of ids, which undoes `encode`.
    fn decode(&self, targets: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
        let tokenizer = self.inner(targets.py())?;
        let decode = |target: PyResult<Bound<'_, PyAny>>| {
            let ids: Vec<Label> = integers("ids", &target?)?;
            match ids.iter().find(|&&id| tokenizer.table().symbol(id).is_none()) {
                Some(id) => Err(PyValueError::new_err(format!("the table has no token {id}"))),
                None => Ok(tokenizer.decode(&ids)),
            }
        };
        targets.try_iter()?.map(decode).collect()
    }

    /// The token table.
    #[getter]
    fn table(&self, py: Python<'_>) -> PyResult<SymbolTable> {
        Ok(self.inner(py)?.table().into())
    }

    /// The id of the blank.
    #[getter]
    fn blank(&self, py: Python<'_>) -> PyResult<Label> {
        Ok(self.inner(py)?.blank())
    }

    /// The id that stands for unknown units, or None.
    #[getter]
    fn oov(&self, py: Python<'_>) -> PyResult<Option<Label>> {
        Ok(self.inner(py)?.oov())
    }

    /// The id of the token that parts words, or None.
    #[getter]
    fn delimiter(&self, py: Python<'_>) -> PyResult<Option<Label>> {
        Ok(self.inner(py)?.delimiter())
    }

    /// How its pieces mark words, such as `"start:▁"`, or `"none"`.
    #[getter]
    fn word_mark(&self, py: Python<'_>) -> PyResult<String> {
        Ok(self.inner(py)?.word_mark().to_string())
    }

    /// The seconds from one frame of the model's scores to the next, or None if its files do not tell.
    #[getter]
    fn frame_shift(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        Ok(self.inner(py)?.frame_shift())
    }

    /// The number of outputs that the model needs.
    #[getter]
    fn num_classes(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.inner(py)?.table().num_classes())
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<Tokenizer of {} classes>", self.num_classes(py)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        restored_from::<Self>(py, (self.inner(py)?.to_bytes(),))
    }

    #[staticmethod]
    fn _restore(py: Python<'_>, stored: &[u8]) -> PyResult<Self> {
        let inner = work(py, || Ok(ctcgraph::Tokenizer::from_bytes(stored)?))?;
        Ok(Self { inner: inner.into(), arguments: None })
    }
}

impl Tokenizer {
    pub(crate) fn inner(&self, py: Python<'_>) -> PyResult<&ctcgraph::Tokenizer> {
        if let (None, Some((arguments, keywords))) = (self.inner.get(), &self.arguments) {
            let _ = self.inner.set(migrate(arguments.bind(py), &keywords.bind(py).copy()?)?);
        }
        self.inner.get().ok_or_else(|| PyTypeError::new_err("a tokenizer needs tokens or bpe"))
    }
}

fn units_of(
    tokens: Option<&Bound<'_, PyAny>>,
    bpe: Option<&Bound<'_, PyAny>>,
    options: &TokenizerOptions,
) -> PyResult<ModelUnits> {
    let model = bpe.map(|bpe| match bpe.cast::<SentencePiece>() {
        Ok(model) => Ok(model.get().inner.clone()),
        Err(_) => SentencePiece::new(bpe).map(|model| model.inner),
    });
    match (tokens.map(|tokens| model_units(tokens, options)).transpose()?, model.transpose()?) {
        (Some(units), model) => Ok(model.into_iter().fold(units, ModelUnits::with_pieces)),
        (None, Some(model)) => Ok(model.into()),
        (None, None) => Err(PyTypeError::new_err("a tokenizer needs tokens or bpe")),
    }
}

/// The tokenizer of a version 1 pickle, which took nothing from the names of its tokens but the blank.
fn migrate(
    arguments: &Bound<'_, PyTuple>,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<ctcgraph::Tokenizer> {
    let given = |name| PyResult::Ok(keywords.get_item(name)?.filter(|value| !value.is_none()));
    let (table, bpe) = (arguments.get_item(0)?, given("bpe")?);
    keywords.set_item("bpe", table.py().None())?;
    let mut defaults = TokenizerOptions::default().case(Case::Keep).special_tokens(false);
    let symbols = &table.cast::<SymbolTable>()?.get().inner;
    let blanks = ["<blk>", "<blank>", "<pad>", "[PAD]", "<eps>"];
    defaults = blanks
        .iter()
        .find_map(|name| symbols.id(name))
        .into_iter()
        .fold(defaults, TokenizerOptions::blank_id);
    if bpe.is_none() {
        let has_pieces = symbols.iter().any(|(symbol, _)| symbol.contains('▁') && symbol != "▁");
        let mark = if has_pieces { WordMark::Start("▁".into()) } else { WordMark::None };
        defaults = defaults.unit(Unit::Char).word_mark(mark);
    }
    let mut options = with_keywords(defaults, keywords, &[])?;
    if given("delimiter")?.is_none() {
        options = options.delimiter_at(DelimiterAt::Never);
    }
    let units = units_of(Some(&table), bpe.as_ref(), &options)?;
    work(table.py(), || Ok(ctcgraph::Tokenizer::new(units, &options)?))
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
    warn(py, warns.then(|| tokenizer.warning()).flatten())?;
    warn(py, (warns && !unknowns.is_empty()).then_some(&unknowns))?;
    let unknowns = UnknownCounts::Tallied(unknowns);
    Ok(TokenIds { inner, names: Names::of_tokens(tokenizer), unknowns })
}

/// Keywords in `misplaced` would have no effect, so they are errors.
pub(crate) fn tokenizer_options(
    keywords: &Bound<'_, PyDict>,
    misplaced: &[&str],
) -> PyResult<TokenizerOptions> {
    with_keywords(TokenizerOptions::default(), keywords, misplaced)
}

fn with_keywords(
    mut options: TokenizerOptions,
    keywords: &Bound<'_, PyDict>,
    misplaced: &[&str],
) -> PyResult<TokenizerOptions> {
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
            "word_mark" => options.word_mark(value?.parse().map_err(PyValueError::new_err)?),
            _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
        };
    }
    Ok(options)
}
