//! The forward or backward scores of a batch, kept for the backward pass of autograd.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::Array;
use crate::work::work;

/// The distances in each graph of a batch.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Distances(pub(super) ctcgraph::k2::sums::Distances);

#[pymethods]
impl Distances {
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_iter(py, self.0.values())
    }

    fn gradient<'py>(&self, weights: PyReadonlyArray1<'py, f64>) -> PyResult<Array<'py, f64>> {
        let (py, weights) = (weights.py(), weights.as_slice()?);
        Ok(PyArray1::from_vec(py, work(py, || self.0.gradient(weights))?))
    }
}
