//! The NumPy arrays that hold scores.

use std::slice;

use ctcgraph::{Emissions, Float};
use numpy::prelude::*;
use numpy::{Element, PyArray2, PyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::OrRaise;

pub(crate) enum Source<F> {
    /// Utterances, frames and classes, with any strides that are not negative.
    Padded(Py<PyArray3<F>>),
    /// At least one dense matrix, and all of one width.
    Listed(Vec<Py<PyArray2<F>>>),
}

impl<F: Float + Element> Source<F> {
    pub(crate) fn new(scores: &Bound<'_, PyAny>) -> PyResult<Self> {
        let Ok(list) = scores.cast::<PyList>() else {
            return Ok(Self::Padded(scores.cast()?.clone().unbind()));
        };
        let matrices = list.iter().map(|matrix| Ok(matrix.cast_into()?.unbind()));
        matrices.collect::<PyResult<_>>().map(Self::Listed)
    }

    /// As with NumPy's own functions, no other thread may write to the arrays meanwhile.
    pub(crate) fn view(&self, py: Python<'_>) -> PyResult<Emissions<'_, F>> {
        let matrices = match self {
            Self::Padded(array) => return Self::view_padded(py, array),
            Self::Listed(matrices) => matrices.iter().map(|matrix| matrix.bind(py)),
        };
        let classes = matrices.clone().next().map_or(0, |first| first.shape()[1]);
        let slices =
            matrices.map(|matrix| match matrix.is_c_contiguous() && matrix.shape()[1] == classes {
                true if matrix.is_empty() => Ok(&[][..]),
                true if matrix.data().is_aligned() => {
                    // SAFETY: the elements are contiguous in memory that `self` keeps alive.
                    Ok(unsafe { slice::from_raw_parts(matrix.data(), matrix.len()) })
                }
                _ => Err(PyValueError::new_err(
                    "the matrices are not dense, aligned and of one width",
                )),
            });
        Emissions::from_matrices(slices.collect::<PyResult<Vec<_>>>()?, classes).or_raise(py)
    }

    fn view_padded<'a>(py: Python<'_>, array: &'a Py<PyArray3<F>>) -> PyResult<Emissions<'a, F>> {
        let array = array.bind(py);
        let shape: [usize; 3] = std::array::from_fn(|axis| array.shape()[axis]);
        let is_whole = |&bytes: &isize| bytes >= 0 && bytes % size_of::<F>().cast_signed() == 0;
        if !array.data().is_aligned() || !array.strides().iter().all(is_whole) {
            return Err(PyValueError::new_err("the scores are reversed or not aligned"));
        }
        let strides = std::array::from_fn(|axis| array.strides()[axis] as usize / size_of::<F>());
        let scores = if array.is_empty() {
            &[]
        } else {
            let last: usize = (0..3).map(|axis| (shape[axis] - 1) * strides[axis]).sum();
            // SAFETY: the array's first and last elements lie in one allocation, which the caller
            // keeps alive.
            unsafe { slice::from_raw_parts(array.data(), last + 1) }
        };
        Emissions::strided(scores, shape, strides).or_raise(py)
    }
}
