//! The forward or backward scores of a batch, kept for the backward pass of autograd.

use ctcgraph::algo::{self, Direction, Semiring};
use ctcgraph::{Fsa, Result};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::convert::Array;
use crate::work::work;

/// The distances in each graph of a batch.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Distances(Vec<algo::Distances>);

impl Distances {
    pub(super) fn new(
        fsas: &[Fsa],
        scores: &[f64],
        semiring: Semiring,
        backward: bool,
    ) -> Result<Self> {
        let direction = if backward { Direction::Backward } else { Direction::Forward };
        let scores = split(scores, fsas.iter().map(Fsa::num_arcs));
        let solve = |(fsa, scores): (&Fsa, &[f64])| {
            algo::Distances::with_arc_scores(fsa, scores.to_vec(), semiring, direction)
        };
        let each: Vec<_> = fsas.par_iter().zip(scores).map(solve).collect();
        each.into_iter().collect::<Result<_>>().map(Self)
    }
}

#[pymethods]
impl Distances {
    /// That of each state.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_iter(py, self.0.iter().flat_map(algo::Distances::values).copied())
    }

    /// By each arc's score, of the sum of each state's distance times its weight.
    fn gradient<'py>(&self, weights: PyReadonlyArray1<'py, f64>) -> PyResult<Array<'py, f64>> {
        let py = weights.py();
        let weights = split(weights.as_slice()?, self.0.iter().map(|graph| graph.values().len()));
        let gradients = work(py, || {
            let each = self.0.par_iter().zip(weights).map(|(graph, own)| graph.gradient(own));
            each.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()
        })?;
        Ok(PyArray1::from_vec(py, gradients.concat()))
    }
}

/// A part for each length. Where the values run out, a part is empty, which the library refuses.
fn split(mut values: &[f64], lengths: impl Iterator<Item = usize>) -> Vec<&[f64]> {
    lengths.map(|len| values.split_off(..len).unwrap_or_default()).collect()
}
