//! Beam search over graphs in k2's layout.

use ctcgraph::k2::search::{Intersection, Searcher, intersect_topology};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arcs::{Arrays, Ints, K2Arcs, arrays};
use crate::score::precision::Precision;
use crate::score::precision::either;
use crate::score::scores::Scores;
use crate::search::lattice::warn_of;
use crate::search::options::graph_options;
use ctcgraph::algo::batch::signed;

type Found<'py> = PyResult<(Arrays<'py>, (Ints<'py>, Ints<'py>), Ints<'py>)>;

/// The graphs of a batch, prepared once for all searches.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct K2Searcher(Searcher);

#[pymethods]
impl K2Searcher {
    #[new]
    fn new(py: Python<'_>, arcs: &K2Arcs) -> PyResult<Self> {
        arcs.work(py, Searcher::new).map(Self)
    }

    /// The arcs of each segment's lattice or best path, the list of the graph's arcs that each stands
    /// for, and its frame. `utterances` has each segment's row of `scores`.
    fn intersect<'py>(
        &self,
        scores: &Scores,
        utterances: Vec<usize>,
        options: &Bound<'py, PyDict>,
        allow_partial: bool,
    ) -> Found<'py> {
        let (py, options) = (options.py(), graph_options(options)?);
        let found = either!(&scores.array, |array| {
            scores.work(py, array, |scores| {
                self.0.intersect(scores, &utterances, &options, allow_partial)
            })?
        });
        to_arrays(py, found)
    }

    /// The same for the standard topology of `classes`, with each arc's output in place of its list.
    #[staticmethod]
    fn intersect_topology<'py>(
        classes: usize,
        scores: &Scores,
        utterances: Vec<usize>,
        options: &Bound<'py, PyDict>,
    ) -> Found<'py> {
        let (py, options) = (options.py(), graph_options(options)?);
        let found = either!(&scores.array, |array| {
            scores.work(py, array, |scores| {
                intersect_topology(classes, scores, &utterances, &options)
            })?
        });
        to_arrays(py, found)
    }
}

fn to_arrays(
    py: Python<'_>,
    Intersection { table, steps, frames, warnings }: Intersection,
) -> Found<'_> {
    warn_of(py, warnings.iter().map(Vec::as_slice))?;
    let ((splits, steps), array) = (steps.into_parts(), |values| PyArray1::from_vec(py, values));
    Ok((arrays(py, table), (array(signed(splits)), array(steps)), array(frames)))
}
