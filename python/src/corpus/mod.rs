//! The readers and writers behind `ctcgraph.corpus`, which documents them.

pub(crate) mod batches;
pub(crate) mod features;
pub(crate) mod labels;
pub(crate) mod nbest;
pub(crate) mod readers;

use std::path::PathBuf;

use ctcgraph::corpus::{FeatureConfig, Matrix, ReadOptions, Real};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{choice, encoding, whole};
use crate::error::OrRaise;

/// [`ReadOptions`] from a dict of keyword arguments.
pub(crate) struct Read(ReadOptions);

impl<'py> FromPyObject<'_, 'py> for Read {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut options = ReadOptions::default();
        for (name, value) in keywords.cast::<PyDict>()?.iter().filter(|(_, v)| !v.is_none()) {
            let (name, value) = (&*name.to_string(), &*value.to_string());
            options = match name {
                "encoding" => options.encoding(encoding(value)?),
                "level" => options.level(value.parse().map_err(|_| {
                    PyValueError::new_err(format!("level is {value}, not a number from 1 or all"))
                })?),
                "keys" => options.keys(choice(name, value)?),
                "scp_dialect" => options.scp_dialect(choice(name, value)?),
                _ => {
                    let message = format!("unexpected keyword argument '{name}'");
                    return Err(PyTypeError::new_err(message));
                }
            };
        }
        Ok(Self(options))
    }
}

/// A [`Splice`](ctcgraph::corpus::Splice) from the frames before and after, `rearrange` and `trim`.
pub(crate) struct Splice(ctcgraph::corpus::Splice);

impl<'py> FromPyObject<'_, 'py> for Splice {
    type Error = PyErr;

    fn extract(fields: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (left, right, rearrange, trim) = whole(&fields)?;
        let splice = ctcgraph::corpus::Splice::default().expand(left, right);
        Ok(Self(splice.rearrange(rearrange).trim(trim)))
    }
}

fn feature_config(path: Option<PathBuf>) -> ctcgraph::Result<FeatureConfig> {
    Ok(path.map(FeatureConfig::read).transpose()?.unwrap_or_default())
}

/// Transfers the matrix's memory to NumPy without a copy.
pub(crate) fn to_array<T: Real + Element>(
    py: Python<'_>,
    matrix: Matrix<T>,
) -> PyResult<Bound<'_, PyAny>> {
    let shape = [matrix.rows(), matrix.cols()];
    Ok(PyArray1::from_vec(py, matrix.into_data()).reshape(shape)?.into_any())
}

pub(crate) fn to_matrix<T: Real + Element>(array: &PyReadonlyArray2<'_, T>) -> PyResult<Matrix<T>> {
    let view = array.as_array();
    let data = view.as_slice().map_or_else(|| view.iter().copied().collect(), <[T]>::to_vec);
    Matrix::new(view.nrows(), view.ncols(), data).or_raise(array.py())
}
