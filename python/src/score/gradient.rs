//! Keeping the memory of a freed gradient for the next step, as a caching allocator would.
//!
//! The operating system zeroes each fresh page before we fill it, which takes longer than the rest
//! of the loss on a large vocabulary. Only the buffers that were freed last are kept.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::ndarray::ArrayViewMut1;
use numpy::{Element, PyArray1};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

/// Beyond these, the oldest buffers go back to the system.
const MAX_BYTES: usize = 1 << 30;
const MAX_BUFFERS: usize = 3;

/// A `Vec` of either precision.
struct Buffer {
    numbers: Box<dyn Any + Send + Sync>,
    bytes: usize,
}

/// Locking requires the GIL. A fork from Python holds the GIL too, so it never copies a held lock.
fn spares(_gil: Python<'_>) -> MutexGuard<'static, VecDeque<Buffer>> {
    static NEWEST_FIRST: Mutex<VecDeque<Buffer>> = Mutex::new(VecDeque::new());
    NEWEST_FIRST.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A kept buffer of which `len` numbers fill at least a quarter. If there is none, the oldest is freed.
pub(crate) fn take_spare<F: 'static>(py: Python<'_>, len: usize) -> Option<Vec<F>> {
    let fits = |buffer: &Buffer| {
        let numbers = buffer.numbers.downcast_ref::<Vec<F>>();
        numbers.is_some_and(|numbers| (numbers.len() / 4..=numbers.len()).contains(&len))
    };
    let mut spares = spares(py);
    let Some(position) = spares.iter().position(fits) else {
        spares.pop_back();
        return None;
    };
    spares.remove(position)?.numbers.downcast().ok().map(|numbers| *numbers)
}

/// An array with any contents, whose memory is kept as a gradient's is.
#[pyfunction]
pub(crate) fn spare_floats(py: Python<'_>, count: usize) -> PyResult<Bound<'_, PyAny>> {
    let fresh = || ctcgraph::memory::try_zeroed::<f32>(count);
    let numbers = take_spare(py, count).or_else(fresh).ok_or_else(|| {
        PyMemoryError::new_err(format!("there is not enough memory for {count} numbers"))
    })?;
    lend(py, numbers, count)
}

/// Frees the memory of the last gradients, which is otherwise kept for the next ones.
#[pyfunction]
pub(crate) fn empty_cache(py: Python<'_>) {
    spares(py).clear();
}

/// The base object of a gradient's array. It outlives every view and tensor of that array.
#[pyclass(module = "ctcgraph._native", frozen)]
struct GradientMemory(Option<Buffer>);

impl Drop for GradientMemory {
    fn drop(&mut self) {
        let Some(buffer) = self.0.take().filter(|buffer| buffer.bytes <= MAX_BYTES) else { return };
        Python::try_attach(|py| {
            let mut spares = spares(py);
            spares.push_front(buffer);
            spares.truncate(MAX_BUFFERS);
            while spares.iter().map(|buffer| buffer.bytes).sum::<usize>() > MAX_BYTES {
                spares.pop_back();
            }
        });
    }
}

/// An array of the first `len` numbers, whose memory is kept once the array is freed.
pub(crate) fn lend<F: Element + 'static>(
    py: Python<'_>,
    mut memory: Vec<F>,
    len: usize,
) -> PyResult<Bound<'_, PyAny>> {
    let (numbers, bytes) = (&raw mut memory[..len], size_of_val(&*memory));
    let owner = Bound::new(py, GradientMemory(Some(Buffer { numbers: Box::new(memory), bytes })))?;
    // SAFETY: the numbers stay in place when their `Vec` moves. `owner` leaves them alone until it
    // is dropped, and the array keeps it alive.
    let array = unsafe {
        PyArray1::borrow_from_array(&ArrayViewMut1::from(&mut *numbers), owner.into_any())
    };
    Ok(array.into_any())
}
