//! `SentencePiece`.

use std::path::PathBuf;

use ctcgraph::Label;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::symbols::SymbolTable;
use crate::convert;
use crate::pickle::{Reduced, made_from};
use crate::work::work;

/// A SentencePiece model, from the path or the bytes of a `.model` file.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct SentencePiece {
    pub(crate) inner: ctcgraph::SentencePiece,
}

#[pymethods]
impl SentencePiece {
    #[new]
    pub(crate) fn new(model: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = model.extract::<&[u8]>() {
            return work(model.py(), || {
                Ok(Self { inner: ctcgraph::SentencePiece::from_bytes(bytes)? })
            });
        }
        let path: PathBuf = model.extract()?;
        work(model.py(), || Ok(Self { inner: ctcgraph::SentencePiece::read(path)? }))
    }

    /// The model's own ids for each text. Unlike a `Tokenizer`, it gives the blank's id if a text
    /// spells out that piece.
    fn encode(&self, py: Python<'_>, texts: &Bound<'_, PyAny>) -> PyResult<Vec<Vec<Label>>> {
        let texts = convert::texts(texts)?;
        work(py, || {
            texts
                .par_iter()
                .inspect(|_| ctcgraph::threads::check_interrupt())
                .map(|text| Ok(self.inner.encode(text)?))
                .collect()
        })
    }

    /// The pieces, with the model's ids.
    #[getter]
    fn table(&self) -> SymbolTable {
        self.inner.table().into()
    }

    fn __repr__(&self) -> String {
        format!("<SentencePiece of {} pieces>", self.inner.table().len())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        made_from::<Self>(py, (self.inner.bytes(),))
    }
}
