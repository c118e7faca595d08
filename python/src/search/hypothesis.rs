//! The results of the searches as Python objects.

use std::collections::hash_map::Entry;

use ctcgraph::{DecodedWord, Decoder, Hypothesis};
use foldhash::HashMap;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::convert::int32s;

/// What the results of a kind of search have.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    has_words: bool,
    has_confidences: bool,
    /// Whether `ids` are the tokens, and not the words' own.
    lists_tokens: bool,
}

impl Found {
    /// By greedy search with no table.
    pub(crate) const TOKENS: Self =
        Self { has_words: false, has_confidences: false, lists_tokens: false };
    /// By the search with an n-gram model.
    pub(crate) const SPELLED: Self =
        Self { has_words: true, has_confidences: true, lists_tokens: true };

    pub(crate) fn of_graph(decoder: &Decoder, has_lattice: bool) -> Self {
        Self { has_words: decoder.words().is_some(), has_confidences: has_lattice, ..Self::TOKENS }
    }

    pub(crate) fn convert<'py>(
        self,
        py: Python<'py>,
        found: &Hypothesis,
    ) -> PyResult<Bound<'py, PyAny>> {
        static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        fn each<'a, T>(found: &'a Hypothesis, field: impl Fn(&'a DecodedWord) -> T) -> Vec<T> {
            found.words.iter().map(field).collect()
        }
        let nbest = found.nbest.iter().map(|entry| self.convert(py, entry));
        let nbest = nbest.collect::<PyResult<Vec<_>>>()?;
        CLASS.import(py, "ctcgraph.results", "Hypothesis")?.call1((
            if self.lists_tokens { found.tokens.clone() } else { each(found, |word| word.id) },
            self.has_words.then(|| each(found, |word| &word.word)),
            each(found, |word| word.frame),
            each(found, |word| word.span.as_ref().map(|span| (span.start, span.end))),
            found.score,
            found.graph_score,
            found.partial,
            int32s(py, found.arcs.iter().copied()),
            self.has_confidences.then(|| each(found, |word| word.confidence)),
            Some(nbest).filter(|nbest| !nbest.is_empty()),
        ))
    }
}

/// For each text: itself, its words with their frames, its acoustic score and its total score.
pub(crate) fn beams<'py>(py: Python<'py>, found: &Hypothesis) -> PyResult<Vec<Bound<'py, PyAny>>> {
    // The texts have most of their words in common, and share the objects.
    let mut made = HashMap::default();
    let mut beams = Vec::new();
    for beam in if found.nbest.is_empty() { std::slice::from_ref(found) } else { &found.nbest } {
        let mut words = Vec::with_capacity(beam.words.len());
        for DecodedWord { word, span, .. } in &beam.words {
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
