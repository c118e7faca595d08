//! Keeping the memory of a freed gradient for the next step, as a caching allocator would.
//!
//! The operating system zeroes each fresh page before we fill it, which takes longer than the rest
//! of the loss on a large vocabulary. Only the buffer that was freed last is kept.

use std::any::Any;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::ndarray::ArrayViewMut1;
use numpy::{Element, PyArray1};
use pyo3::prelude::*;

/// A larger buffer goes back to the system.
const MAX_BYTES: usize = 1 << 30;

/// A `Vec` of either precision.
type Memory = Box<dyn Any + Send + Sync>;

/// Locking requires the GIL. A fork from Python holds the GIL too, so it never copies a held lock.
fn spare(_gil: Python<'_>) -> MutexGuard<'static, Option<Memory>> {
    static SPARE: Mutex<Option<Memory>> = Mutex::new(None);
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The kept buffer, if `len` numbers fill at least a quarter of it. Otherwise it is freed.
pub(crate) fn take_spare<F: 'static>(py: Python<'_>, len: usize) -> Option<Vec<F>> {
    let memory: Vec<F> = *spare(py).take()?.downcast().ok()?;
    (memory.len() / 4..=memory.len()).contains(&len).then_some(memory)
}

/// Frees the memory of the last gradient, which is otherwise kept for the next one.
#[pyfunction]
pub(crate) fn empty_cache(py: Python<'_>) {
    spare(py).take();
}

/// The base object of a gradient's array. It outlives every view and tensor of that array.
#[pyclass(module = "ctcgraph._native", frozen)]
struct GradientMemory {
    memory: Option<Memory>,
    bytes: usize,
}

impl Drop for GradientMemory {
    fn drop(&mut self) {
        if self.bytes <= MAX_BYTES {
            Python::try_attach(|py| *spare(py) = self.memory.take());
        }
    }
}

/// An array of the first `len` numbers, whose memory is kept once the array is freed.
pub(crate) fn lend<F: Element + 'static>(
    py: Python<'_>,
    mut memory: Vec<F>,
    len: usize,
) -> PyResult<Bound<'_, PyAny>> {
    let (numbers, bytes) = (&raw mut memory[..len], size_of_val(&*memory));
    let owner = Bound::new(py, GradientMemory { memory: Some(Box::new(memory)), bytes })?;
    // SAFETY: the numbers stay in place when their `Vec` moves. `owner` leaves them alone until it
    // is dropped, and the array keeps it alive.
    let array = unsafe {
        PyArray1::borrow_from_array(&ArrayViewMut1::from(&mut *numbers), owner.into_any())
    };
    Ok(array.into_any())
}
