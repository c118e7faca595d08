//! `SymbolTable`.

use std::path::PathBuf;

use ctcgraph::{Label, ModelUnits, TokenizerOptions};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyIterator, PyList, PyString};

use crate::convert::{as_dict, as_path, texts, whole};
use crate::error::OrRaise;
use crate::files::write_file;
use crate::pickle::{Reduced, made_from};
use crate::work::work;

/// A one-to-one map between symbols and ids, which may have gaps.
///
/// Make one from a path, a dict of ids, or a list that is numbered from 0. Indexing by a symbol
/// gives its id, and by an id its symbol. Iteration gives the symbols in order of id.
#[pyclass(module = "ctcgraph", frozen, eq)]
#[derive(PartialEq)]
pub(crate) struct SymbolTable {
    pub(crate) inner: ctcgraph::SymbolTable,
}

impl From<&ctcgraph::SymbolTable> for SymbolTable {
    fn from(table: &ctcgraph::SymbolTable) -> Self {
        Self { inner: table.clone() }
    }
}

/// A table, or what one is made from.
pub(crate) fn table(source: &Bound<'_, PyAny>) -> PyResult<ctcgraph::SymbolTable> {
    match source.cast::<SymbolTable>() {
        Ok(table) => Ok(table.get().inner.clone()),
        Err(_) => Ok(SymbolTable::new(source.py(), source)?.inner),
    }
}

/// As [`table`], with what a model's files say about its units. A list may repeat a label.
pub(crate) fn model_units(
    source: &Bound<'_, PyAny>,
    options: &TokenizerOptions,
) -> PyResult<ModelUnits> {
    match as_path(source)? {
        Some(path) => work(source.py(), || Ok(ModelUnits::read(path, options)?)),
        None if options.named_language().is_some() => {
            Err(PyTypeError::new_err("language needs a path to read the table from"))
        }
        None if source.is_instance_of::<PyList>() => {
            ModelUnits::of_labels(texts(source)?.iter().map(|label| &**label)).or_raise(source.py())
        }
        None => Ok(table(source)?.into()),
    }
}

#[pymethods]
impl SymbolTable {
    #[new]
    fn new(py: Python<'_>, symbols: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Some(path) = as_path(symbols)? {
            return Self::read(py, path, None);
        }
        let pairs: Vec<(String, Label)> = match as_dict(symbols)? {
            Some(ids) => whole(ids.items().as_any())?,
            None => texts(symbols)?.iter().map(ToString::to_string).zip(0..).collect(),
        };
        work(py, || Ok(Self { inner: ctcgraph::SymbolTable::from_pairs(pairs)? }))
    }

    /// Reads lines of `symbol id`, a bare list, a Hugging Face `vocab.json` or a model folder.
    /// `language` picks one table of a nested `vocab.json`.
    #[staticmethod]
    #[pyo3(signature = (path, *, language = None))]
    fn read(py: Python<'_>, path: PathBuf, language: Option<String>) -> PyResult<Self> {
        let options =
            language.into_iter().fold(TokenizerOptions::default(), TokenizerOptions::language);
        work(py, || Ok(Self { inner: ModelUnits::read(path, &options)?.table().clone() }))
    }

    /// Writes lines of `symbol id`.
    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        write_file(py, &path, |out| self.inner.write(out))
    }

    /// The id of `symbol`, or None.
    fn id(&self, symbol: &str) -> Option<Label> {
        self.inner.id(symbol)
    }

    /// The symbol that has `id`, or None.
    fn symbol(&self, #[pyo3(from_py_with = whole)] id: i64) -> Option<&str> {
        self.inner.symbol(id.try_into().ok()?)
    }

    /// The id of each symbol, in order of id.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.inner.iter().into_py_dict(py)
    }

    /// The number of outputs that a model needs: one more than the largest id, not counting
    /// disambiguation symbols (`#k`).
    #[getter]
    fn num_classes(&self) -> usize {
        self.inner.num_classes()
    }

    /// The id of the symbol whose name marks it as the blank, such as `<blk>` or `<pad>`, or None.
    #[getter]
    fn blank(&self) -> Option<Label> {
        self.inner.blank_id()
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.look_up(key)?.ok_or_else(|| PyKeyError::new_err(key.clone().unbind()))
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.look_up(key)?.is_some())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.inner.iter().map(|(symbol, _)| symbol))?.try_iter()
    }

    fn __len__(&self) -> usize {
        self.inner.len()
    }

    fn __repr__(&self) -> String {
        format!("<SymbolTable of {} symbols>", self.inner.len())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        made_from::<Self>(py, (self.to_dict(py)?,))
    }
}

impl SymbolTable {
    fn look_up<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = key.py();
        match key.cast::<PyString>() {
            Ok(symbol) => self.id(&symbol.to_cow()?).map(|id| id.into_bound_py_any(py)),
            Err(_) => self.symbol(whole(key)?).map(|symbol| symbol.into_bound_py_any(py)),
        }
        .transpose()
    }
}

/// Words, or the path of their list or table.
pub(crate) fn word_list(words: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let Some(path) = as_path(words)? else {
        return Ok(texts(words)?.iter().map(ToString::to_string).collect());
    };
    let table = work(words.py(), || Ok(ctcgraph::SymbolTable::read_words(path)?))?;
    Ok(table.iter().map(|(word, _)| word.into()).collect())
}
