//! Conversions of common arguments and of returned arrays.

use std::path::PathBuf;

use clap::ValueEnum;
use ctcgraph::{Device, Encoding, Label};
use numpy::ndarray::{ArrayView1, ShapeBuilder};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyUntypedArray};
use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyList, PyMapping, PyString};

use crate::error::{OrRaise, none_on};

const ARRAYS: &str = "ctcgraph._arrays";

pub(crate) type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// The value that the command line calls `name`.
pub(crate) fn choice<T: ValueEnum>(option: &str, name: &str) -> PyResult<T> {
    T::from_str(name, false).map_err(|_| {
        let names: Vec<_> = T::value_variants().iter().map(name_of).collect();
        PyValueError::new_err(format!("{option} is {name:?}, not one of {}", names.join(", ")))
    })
}

pub(crate) fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// Extracts an argument made of integers. An out-of-range one is a `ValueError`, like any other
/// invalid argument.
pub(crate) fn whole<'py, T: FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract().map_err(Into::into).map_err(|error: PyErr| {
        if !error.is_instance_of::<PyOverflowError>(value.py()) {
            return error;
        }
        let cause = error.value(value.py());
        PyValueError::new_err(format!("an integer is out of range: {cause}"))
    })
}

/// A name or a `torch.device`. The default is the CPU.
pub(crate) fn device(device: Option<&Bound<'_, PyAny>>) -> PyResult<Device> {
    let Some(device) = device else { return Ok(Device::Cpu) };
    let name = device.str()?.to_string();
    if name == "cuda"
        && let Some(ordinal) = current_torch_gpu(device.py())?
    {
        return Ok(Device::Cuda(ordinal));
    }
    name.parse().map_err(|error| PyValueError::new_err(format!("{name:?}: {error}")))
}

/// PyTorch may choose a GPU long before it makes that GPU's context current.
fn current_torch_gpu(py: Python<'_>) -> PyResult<Option<usize>> {
    let cuda = py.import("sys")?.getattr("modules")?.call_method1("get", ("torch.cuda",))?;
    if cuda.is_none() || !cuda.call_method0("is_initialized")?.is_truthy()? {
        return Ok(None);
    }
    cuda.call_method0("current_device")?.extract()
}

pub(crate) fn encoding(label: &str) -> PyResult<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        PyValueError::new_err(format!("{label:?} is not an encoding, such as utf-8, gbk or latin1"))
    })
}

/// The position that a Python index means.
pub(crate) fn position(index: isize, len: usize) -> PyResult<usize> {
    let position = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
    position.filter(|&position| position < len).ok_or_else(|| {
        PyIndexError::new_err(format!("the index {index} is out of range for a batch of {len}"))
    })
}

pub(crate) fn positions(indices: &Bound<'_, PyAny>, len: usize) -> PyResult<Vec<usize>> {
    integers("indices", indices)?.into_iter().map(|index| position(index, len)).collect()
}

/// `None` for anything but a string or a path.
pub(crate) fn as_path(value: &Bound<'_, PyAny>) -> PyResult<Option<PathBuf>> {
    none_on::<PyTypeError, _>(value.py(), value.extract())
}

/// A cast to `PyMapping` would lose what a signal handler raises meanwhile.
pub(crate) fn is_mapping(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(!value.is_instance_of::<PyList>()
        && value.is_instance(&value.py().get_type::<PyMapping>())?)
}

/// A copy of a mapping, or `None` for anything else.
pub(crate) fn as_dict<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    let copy = || Ok(value.py().get_type::<PyDict>().call1((value,))?.cast_into()?);
    is_mapping(value)?.then(copy).transpose()
}

pub(crate) fn texts(texts: &Bound<'_, PyAny>) -> PyResult<Vec<PyBackedStr>> {
    if texts.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("a batch of texts is needed; put one text in a list"));
    }
    if is_mapping(texts)? {
        return Err(PyTypeError::new_err("a batch of texts is needed; of a dict, pass .values()"));
    }
    let mut strings = Vec::with_capacity(texts.cast::<PyList>().map_or(0, PyListMethods::len));
    for text in texts.try_iter()? {
        strings.push(text?.extract()?);
    }
    Ok(strings)
}

/// A sequence, an array or a tensor as an aligned array with one axis, whose type is of `kinds`.
fn vector<'py, T: Element>(
    what: &str,
    values: &Bound<'py, PyAny>,
    kinds: &[u8],
) -> PyResult<Array<'py, T>> {
    let py = values.py();
    let array = py.import(ARRAYS)?.call_method1("as_array", (values,))?;
    let array = array.cast_into::<PyUntypedArray>()?;
    if array.ndim() != 1 {
        let shape = array.shape();
        return Err(PyValueError::new_err(format!("{what} must have one axis, not {shape:?}")));
    } else if !array.is_empty() && !kinds.contains(&array.dtype().kind()) {
        return Err(PyTypeError::new_err(format!("{what} cannot be {}", array.dtype())));
    }
    Ok(array.call_method1("astype", (T::get_dtype(py),))?.cast_into()?)
}

pub(crate) fn integers<T: TryFrom<i64> + Default>(
    what: &str,
    values: &Bound<'_, PyAny>,
) -> PyResult<Vec<T>> {
    let array = vector::<i64>(what, values, b"iu")?.readonly();
    let values = array.as_slice()?;
    // Two plain passes are far faster than one that collects results.
    match values.iter().find(|&&value| T::try_from(value).is_err()) {
        Some(value) => Err(PyValueError::new_err(format!("{what} cannot be {value}"))),
        None => Ok(values.iter().map(|&value| T::try_from(value).unwrap_or_default()).collect()),
    }
}

/// Labels, among which -1 is ε.
pub(crate) fn labels(what: &str, values: &Bound<'_, PyAny>) -> PyResult<Vec<Label>> {
    let label = |value: i32| match value {
        -1.. => Ok(value.cast_unsigned()),
        _ => Err(PyValueError::new_err(format!("{what} cannot be {value}"))),
    };
    integers(what, values)?.into_iter().map(label).collect()
}

pub(crate) fn floats<T: Element>(what: &str, values: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(vector(what, values, b"fiu")?.to_vec()?)
}

/// Rows of `f32` or `f64`.
pub(crate) fn matrix<'py>(what: &str, values: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    values.py().import(ARRAYS)?.call_method1("as_matrices", (what, values, "rows, columns"))
}

pub(crate) fn int32s(py: Python<'_>, values: impl IntoIterator<Item = u32>) -> Array<'_, i32> {
    PyArray1::from_iter(py, values.into_iter().map(u32::cast_signed))
}

pub(crate) fn int64s(py: Python<'_>, values: impl IntoIterator<Item = usize>) -> Array<'_, i64> {
    PyArray1::from_iter(py, values.into_iter().map(|value| value as i64))
}

/// A read-only array of the field at byte `offset` of each of `items`, with no copy.
///
/// # Safety
/// An aligned `T` must be at that offset, and `owner` must keep `items` alive and unchanged for as
/// long as it lives.
pub(crate) unsafe fn view<'py, T: Element, Item>(
    owner: &Bound<'py, PyAny>,
    items: &[Item],
    offset: usize,
) -> Array<'py, T> {
    let shape = [items.len()].strides([size_of::<Item>() / size_of::<T>()]);
    let first = items.as_ptr().cast::<T>().wrapping_byte_add(offset);
    // SAFETY: the caller guarantees that the fields are valid, and the array keeps `owner` alive.
    let array = unsafe {
        PyArray1::borrow_from_array(&ArrayView1::from_shape_ptr(shape, first), owner.clone())
    };
    array.readwrite().make_nonwriteable();
    array
}

/// `value` if it is a `Class`, and else `Class(value)`.
pub(crate) fn made<Class: pyo3::PyClass>(value: &Bound<'_, PyAny>) -> PyResult<Py<Class>> {
    let object = match value.is_instance_of::<Class>() {
        true => value.clone(),
        false => value.py().get_type::<Class>().call1((value,))?,
    };
    Ok(object.cast_into::<Class>()?.unbind())
}

/// The durations of a token-and-duration transducer, from their numbers of frames.
pub(crate) fn durations(frames: &Bound<'_, PyAny>) -> PyResult<ctcgraph::Durations> {
    let durations = ctcgraph::Durations::new(&integers("durations", frames)?);
    durations.map_err(ctcgraph::Error::from).or_raise(frames.py())
}
