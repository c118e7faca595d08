//! What the kernels need of PyTorch's tensors, types and streams. Every kernel gets them from here.

use ctcgraph::kernels::{Arcs, IntegerTensor, Queue, ScoreType};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::error::OrRaise;

/// A tensor, or a dense copy of one that is not dense. `None` has the address 0.
pub(crate) struct Dense {
    pub(super) address: u64,
    /// A copy must live until its job has been queued.
    _owner: Py<PyAny>,
}

/// The rows along a tensor's last axis. They are copied only if they are not evenly spaced and dense.
pub(crate) struct Strided {
    pub(super) address: u64,
    pub(super) rows: usize,
    pub(super) stride: usize,
    _owner: Py<PyAny>,
}

/// The device of a tensor, which is the CPU or a GPU, with PyTorch's current stream on it.
#[derive(Clone, Copy)]
pub(crate) struct Place(pub(super) Queue);

/// A floating-point `torch.dtype`.
#[derive(Clone, Copy)]
pub(crate) struct Stored(pub(super) ScoreType);

impl FromPyObject<'_, '_> for Dense {
    type Error = PyErr;

    fn extract(tensor: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (py, mut tensor) = (tensor.py(), tensor.to_owned());
        if tensor.is_none() {
            return Ok(Self { address: 0, _owner: tensor.unbind() });
        }
        if tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
            tensor = tensor.call_method0(intern!(py, "resolve_neg"))?;
        }
        let tensor = tensor.call_method0(intern!(py, "contiguous"))?;
        Ok(Self { address: address(&tensor)?, _owner: tensor.unbind() })
    }
}

impl FromPyObject<'_, '_> for Strided {
    type Error = PyErr;

    fn extract(tensor: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let py = tensor.py();
        let shape: Vec<usize> = tensor.getattr(intern!(py, "shape"))?.extract()?;
        let (&columns, outer) = shape.split_last().unwrap_or((&1, &[]));
        let (rows, is) = (outer.iter().product(), |name| tensor.call_method0(name)?.is_truthy());
        if !is(intern!(py, "is_contiguous"))? && !is(intern!(py, "is_neg"))? {
            let matrix = tensor.call_method1(intern!(py, "reshape"), (rows, columns))?;
            if let [stride, 1, _] = strides(&matrix)?
                && stride >= columns
            {
                return Ok(Self {
                    address: address(&matrix)?,
                    rows,
                    stride,
                    _owner: matrix.unbind(),
                });
            }
        }
        let Dense { address, _owner } = tensor.extract()?;
        Ok(Self { address, rows, stride: columns, _owner })
    }
}

impl FromPyObject<'_, '_> for Place {
    type Error = PyErr;

    fn extract(tensor: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let Some((ordinal, stream)) = gpu_and_stream(&tensor)? else { return Ok(Self(Queue::CPU)) };
        // SAFETY: PyTorch never destroys its streams.
        unsafe { Queue::on_gpu(ordinal, stream) }.map(Self).or_raise(tensor.py())
    }
}

/// The ordinal of the tensor's GPU, if it is on one, and PyTorch's current stream there.
pub(super) fn gpu_and_stream(tensor: &Bound<'_, PyAny>) -> PyResult<Option<(usize, usize)>> {
    static CUDA: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    let device: isize = tensor.call_method0(intern!(py, "get_device"))?.extract()?;
    let Ok(ordinal) = usize::try_from(device) else { return Ok(None) };
    let cuda = CUDA.import(py, "torch", "cuda")?;
    let stream = cuda.call_method1(intern!(py, "current_stream"), (ordinal,))?;
    Ok(Some((ordinal, stream.getattr(intern!(py, "cuda_stream"))?.extract()?)))
}

impl FromPyObject<'_, '_> for Stored {
    type Error = PyErr;

    fn extract(dtype: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        const TYPES: [(&str, ScoreType); 4] = [
            ("float32", ScoreType::F32),
            ("float16", ScoreType::F16),
            ("bfloat16", ScoreType::BF16),
            ("float64", ScoreType::F64),
        ];
        static DTYPES: [PyOnceLock<Py<PyAny>>; 4] = [const { PyOnceLock::new() }; 4];
        for ((name, stored), known) in TYPES.into_iter().zip(&DTYPES) {
            if dtype.is(known.import(dtype.py(), "torch", name)?) {
                return Ok(Self(stored));
            }
        }
        let cause =
            format!("the scores must be float16, bfloat16, float32 or float64, not {}", *dtype);
        Err(PyTypeError::new_err(cause))
    }
}

pub(super) fn address(tensor: &Bound<'_, PyAny>) -> PyResult<u64> {
    tensor.call_method0(intern!(tensor.py(), "data_ptr"))?.extract()
}

pub(super) fn addresses<const N: usize>(tensors: &[Dense; N]) -> [u64; N] {
    tensors.each_ref().map(|tensor| tensor.address)
}

pub(super) fn arcs([tokens, blanks]: &[Dense; 2]) -> Arcs<u64> {
    Arcs { tokens: tokens.address, blanks: blanks.address }
}

/// Those of up to three axes, and 0 for any that the tensor lacks.
pub(super) fn strides(tensor: &Bound<'_, PyAny>) -> PyResult<[usize; 3]> {
    let strides: Vec<usize> = tensor.call_method0(intern!(tensor.py(), "stride"))?.extract()?;
    Ok(std::array::from_fn(|axis| strides.get(axis).copied().unwrap_or(0)))
}

/// Views an int32 or int64 tensor.
pub(super) fn integers(tensor: Option<&Bound<'_, PyAny>>) -> PyResult<IntegerTensor> {
    let Some(tensor) = tensor else { return Ok(IntegerTensor::default()) };
    let py = tensor.py();
    let bytes: usize = tensor.call_method0(intern!(py, "element_size"))?.extract()?;
    Ok(IntegerTensor {
        address: address(tensor)?,
        strides: strides(tensor)?,
        is_wide: (bytes == size_of::<i64>()).into(),
    })
}
