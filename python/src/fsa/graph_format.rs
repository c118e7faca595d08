//! The arguments that say how a graph is stored.

use ctcgraph::formats::{GraphFormat, Numbering, Symbols};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::choice;
use crate::lexicon::symbols::SymbolTable;

/// A [`Numbering`] that owns its names.
pub(crate) enum Labels {
    Numbers(Numbering<'static>),
    Names(Box<Symbols>),
}

impl<'py> FromPyObject<'_, 'py> for Labels {
    type Error = PyErr;

    fn extract(labels: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(table) = labels.cast::<SymbolTable>() {
            let table = &table.get().inner;
            let of_words = table.symbol(0) == Some("<eps>");
            let names = if of_words { Symbols::of_words(table) } else { Symbols::of_tokens(table) };
            return Ok(Self::Names(names.into()));
        }
        match &*labels.extract::<String>()? {
            "ids" => Ok(Self::Numbers(Numbering::Ids)),
            "epsilon-zero" => Ok(Self::Numbers(Numbering::EpsilonZero)),
            "shifted" => Ok(Self::Numbers(Numbering::Shifted)),
            other => Err(PyValueError::new_err(format!(
                "labels are {other:?}, not ids, epsilon-zero, shifted or a SymbolTable"
            ))),
        }
    }
}

impl Labels {
    fn numbering(&self) -> Numbering<'_> {
        match self {
            Self::Numbers(numbering) => *numbering,
            Self::Names(names) => Numbering::Symbols(names),
        }
    }
}

pub(crate) fn graph_format<'a>(
    format: &str,
    labels: &'a Option<Labels>,
    output_labels: &'a Option<Labels>,
    acceptor: bool,
) -> PyResult<GraphFormat<'a>> {
    let mut format = GraphFormat::new(choice("format", format)?);
    if let Some(labels) = labels {
        format = format.labels(labels.numbering());
    }
    if let Some(labels) = output_labels {
        format = format.output_labels(labels.numbering());
    }
    Ok(if acceptor { format.acceptor() } else { format })
}
