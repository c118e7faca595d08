//! Pickles. Each is a call of a constructor, or holds one of the library's versioned stored forms.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use pyo3::{IntoPyObjectExt, PyTypeInfo};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::work::work;

/// What `__reduce__` gives: a function and its arguments.
pub(crate) type Reduced<'py> = PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)>;

/// Restores an object through its class's `_restore`.
pub(crate) fn restored_from<'py, Class: PyTypeInfo>(
    py: Python<'py>,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> Reduced<'py> {
    Ok((py.get_type::<Class>().getattr("_restore")?, arguments.into_bound_py_any(py)?))
}

/// Restores an object through its class's constructor.
pub(crate) fn made_from<'py, Class: PyTypeInfo>(
    py: Python<'py>,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> Reduced<'py> {
    Ok((py.get_type::<Class>().into_any(), arguments.into_bound_py_any(py)?))
}

pub(crate) fn dump<'py>(
    py: Python<'py>,
    value: &(impl Serialize + Sync),
) -> PyResult<Bound<'py, PyBytes>> {
    let bytes = work(py, || Ok(postcard::to_allocvec(value)))?;
    let bytes = bytes.map_err(|error| PyValueError::new_err(format!("cannot pickle: {error}")))?;
    Ok(PyBytes::new(py, &bytes))
}

pub(crate) fn load<T: DeserializeOwned + Send>(py: Python<'_>, bytes: &[u8]) -> PyResult<T> {
    work(py, || Ok(postcard::from_bytes(bytes)))?.map_err(|error| {
        PyValueError::new_err(format!("the pickle is damaged, or needs a later ctcgraph: {error}"))
    })
}
