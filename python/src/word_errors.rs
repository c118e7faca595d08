//! The word error rate.

use ctcgraph::ErrorRate;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{choice, texts};
use crate::error::warn;
use crate::work::work_of_size;

/// The sum over all utterances.
#[pyfunction]
pub(crate) fn word_errors<'py>(
    references: &Bound<'py, PyAny>,
    hypotheses: &Bound<'_, PyAny>,
    error_unit: &str,
    normalize: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let form = normalize.map(|name| choice("normalize", name)).transpose()?;
    let mut rate = ErrorRate::new(choice("error_unit", error_unit)?, form);
    let (py, references, hypotheses) = (references.py(), texts(references)?, texts(hypotheses)?);
    if references.len() != hypotheses.len() {
        let counts = format!("{} references and {} hypotheses", references.len(), hypotheses.len());
        return Err(PyValueError::new_err(format!("there are {counts}")));
    }
    let bytes = references.iter().chain(&hypotheses).map(|text| text.len()).sum();
    work_of_size(py, bytes, || {
        references.iter().zip(&hypotheses).for_each(|(said, found)| rate.add(said, found));
        Ok(())
    })?;
    warn(py, rate.warning())?;
    to_word_errors(py, &rate)
}

pub(crate) fn to_word_errors<'py>(
    py: Python<'py>,
    rate: &ErrorRate,
) -> PyResult<Bound<'py, PyAny>> {
    let sum = rate.errors();
    let fields =
        (sum.words, sum.insertions, sum.deletions, sum.substitutions, sum.rate(), rate.to_string());
    py.import("ctcgraph.results")?.call_method1("WordErrors", fields)
}
