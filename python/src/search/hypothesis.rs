//! The results of the searches as Python objects.

use std::collections::hash_map::{Entry, HashMap};

use ctcgraph::{Hypothesis, Recognition, RecognizedWord, SymbolTable};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::convert::int32s;

fn class(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    CLASS.import(py, "ctcgraph.results", "Hypothesis")
}

/// The result of a search over a graph, or of a greedy one.
pub(crate) fn of_path<'py>(
    py: Python<'py>,
    found: Hypothesis,
    names: Option<&SymbolTable>,
) -> PyResult<Bound<'py, PyAny>> {
    let has_confidences = found.lattice.is_some();
    convert(py, found, names, has_confidences)
}

pub(crate) fn of_lattice_path<'py>(
    py: Python<'py>,
    found: Hypothesis,
    names: Option<&SymbolTable>,
) -> PyResult<Bound<'py, PyAny>> {
    convert(py, found, names, true)
}

fn convert<'py>(
    py: Python<'py>,
    found: Hypothesis,
    names: Option<&SymbolTable>,
    has_confidences: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let ids: Vec<_> = found.words.iter().map(|word| word.id).collect();
    let words = names.map(|names| ids.iter().map(|&id| names.symbol(id)).collect::<Vec<_>>());
    let frames: Vec<_> = found.words.iter().map(|word| word.frame).collect();
    let spans =
        found.words.iter().map(|word| word.span.as_ref().map(|span| (span.start, span.end)));
    let (spans, arcs) = (spans.collect::<Vec<_>>(), int32s(py, found.arcs));
    let confidences: Option<Vec<_>> =
        has_confidences.then(|| found.words.iter().map(|word| word.confidence).collect());
    let nbest = found.nbest.into_iter().map(|path| of_lattice_path(py, path, names));
    let nbest = Some(nbest.collect::<PyResult<Vec<_>>>()?).filter(|nbest| !nbest.is_empty());
    let Hypothesis { score, graph_score, partial, .. } = found;
    class(py)?.call1((
        ids,
        words,
        frames,
        spans,
        score,
        graph_score,
        partial,
        arcs,
        confidences,
        nbest,
    ))
}

pub(crate) fn of_text<'py>(py: Python<'py>, found: &Recognition) -> PyResult<Bound<'py, PyAny>> {
    let Recognition { tokens, score, lm_score, partial, .. } = found;
    let words: Vec<_> = found.words.iter().map(|word| &word.word).collect();
    let spans = found.words.iter().filter_map(|word| word.span.as_ref());
    let (frames, spans): (Vec<_>, Vec<_>) =
        spans.map(|span| (span.start, (span.start, span.end))).unzip();
    let confidences: Vec<_> = found.words.iter().map(|word| word.confidence).collect();
    let nbest: Vec<_> =
        found.nbest.iter().map(|found| of_text(py, found)).collect::<PyResult<_>>()?;
    let (arcs, nbest) = (int32s(py, []), Some(nbest).filter(|nbest| !nbest.is_empty()));
    class(py)?.call1((
        tokens,
        words,
        frames,
        spans,
        score,
        lm_score,
        partial,
        arcs,
        confidences,
        nbest,
    ))
}

/// For each text: itself, its words with their frames, its acoustic score and its total score.
pub(crate) fn beams<'py>(py: Python<'py>, found: &Recognition) -> PyResult<Vec<Bound<'py, PyAny>>> {
    // The texts have most of their words in common, and share the objects.
    let mut made = HashMap::new();
    let mut beams = Vec::new();
    for beam in if found.nbest.is_empty() { std::slice::from_ref(found) } else { &found.nbest } {
        let mut words = Vec::with_capacity(beam.words.len());
        for RecognizedWord { word, span, .. } in &beam.words {
            let key = (word, span.as_ref().map(|span| (span.start, span.end)));
            words.push(match made.entry(key) {
                Entry::Occupied(object) => Bound::clone(object.get()),
                Entry::Vacant(slot) => slot.insert(key.into_bound_py_any(py)?).clone(),
            });
        }
        beams.push((beam.text(), words, beam.am_score(), beam.score).into_bound_py_any(py)?);
    }
    Ok(beams)
}
