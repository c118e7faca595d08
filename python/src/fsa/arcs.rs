//! Arcs from NumPy arrays.

use ctcgraph::{Arc, StateId};
use pyo3::exceptions::PyValueError;

use pyo3::prelude::*;

use crate::convert::{floats, integers, labels};

/// Arcs with their sources, from an array for each field.
pub(crate) fn arcs(
    sources: &Bound<'_, PyAny>,
    destinations: &Bound<'_, PyAny>,
    inputs: &Bound<'_, PyAny>,
    outputs: Option<&Bound<'_, PyAny>>,
    scores: Option<&Bound<'_, PyAny>>,
) -> PyResult<Vec<(StateId, Arc)>> {
    let (sources, next) = (integers("sources", sources)?, integers("destinations", destinations)?);
    let outputs = labels("outputs", outputs.unwrap_or(inputs));
    let (inputs, outputs) = (labels("inputs", inputs)?, outputs?);
    let scores = scores.map_or(Ok(vec![0.0; inputs.len()]), |scores| floats("scores", scores))?;
    let lengths = [sources.len(), next.len(), inputs.len(), outputs.len(), scores.len()];
    if lengths != [sources.len(); 5] {
        return Err(PyValueError::new_err(format!(
            "the arcs' arrays have the lengths {lengths:?}"
        )));
    }
    let arc = |i| (sources[i], Arc::new(inputs[i], outputs[i], next[i]).with_score(scores[i]));
    Ok((0..sources.len()).map(arc).collect())
}
