//! The word error rate.

use ctcgraph::{Compare, ErrorRate, ErrorUnit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{choice, texts};
use crate::error::warn;
use crate::graph::compiler;
use crate::work::work_of_size;

/// The sum over all utterances.
#[pyfunction]
pub(crate) fn word_errors<'py>(
    references: &Bound<'py, PyAny>,
    hypotheses: &Bound<'_, PyAny>,
    error_unit: Option<&str>,
    normalize: Option<&str>,
    tokenizer: Option<&Bound<'_, PyAny>>,
    compare: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, references, hypotheses) = (references.py(), texts(references)?, texts(hypotheses)?);
    let form = normalize.map(|name| choice("normalize", name)).transpose()?;
    let unit = error_unit.map(|name| choice("error_unit", name)).transpose()?;
    let unit = unit.unwrap_or_else(|| ErrorUnit::suited_to(references.iter().map(|text| &**text)));
    let (terms, units) =
        (choice("compare", compare.unwrap_or("model"))?, tokenizer.map(compiler).transpose()?);
    if compare == Some("model") && units.is_none() {
        return Err(PyValueError::new_err("compare=\"model\" needs the model's tokenizer"));
    }
    let style =
        Compare::style(terms, || units.as_ref().map(|units| units.tokenizer().text_style()));
    let mut rate = ErrorRate::new(unit, form).style(style);
    if references.len() != hypotheses.len() {
        let counts = format!("{} references and {} hypotheses", references.len(), hypotheses.len());
        return Err(PyValueError::new_err(format!("there are {counts}")));
    }
    let bytes = references.iter().chain(&hypotheses).map(|text| text.len()).sum();
    let is_unstated = compare.is_none() && units.is_none();
    let of_style = work_of_size(py, bytes, || {
        references.iter().zip(&hypotheses).for_each(|(said, found)| rate.add(said, found));
        Ok(is_unstated.then(|| rate.style_warning(&references, &hypotheses)).flatten())
    })?;
    warn(py, rate.warning().into_iter().chain(of_style))?;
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
