//! The word error rate.

use ctcgraph::WordErrors;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::texts;
use crate::work::work;

/// The words, insertions, deletions and substitutions of all utterances, their rate, and its line.
#[pyfunction]
pub(crate) fn word_errors(
    references: &Bound<'_, PyAny>,
    hypotheses: &Bound<'_, PyAny>,
) -> PyResult<(u64, u64, u64, u64, f64, String)> {
    let (py, references, hypotheses) = (references.py(), texts(references)?, texts(hypotheses)?);
    if references.len() != hypotheses.len() {
        let counts = format!("{} references and {} hypotheses", references.len(), hypotheses.len());
        return Err(PyValueError::new_err(format!("there are {counts}")));
    }
    work(py, || {
        let mut sum = WordErrors::default();
        for (reference, hypothesis) in references.iter().zip(&hypotheses) {
            let [reference, hypothesis] =
                [reference, hypothesis].map(|text| text.split_whitespace().collect::<Vec<_>>());
            sum += WordErrors::between(&reference, &hypothesis);
        }
        Ok((
            sum.words,
            sum.insertions,
            sum.deletions,
            sum.substitutions,
            sum.rate(),
            sum.to_string(),
        ))
    })
}
