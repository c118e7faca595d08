//! Runs the library without the GIL, on threads that exist in this process.
//!
//! A fork copies rayon's global pool without its threads, and work sent there would wait for ever.
//! So that pool serves only the process that imported the module. There, a small call never leaves
//! the calling thread. Each descendant makes a pool of its own.

use std::io;
use std::mem::ManuallyDrop;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::exception;

static IMPORTER: AtomicU32 = AtomicU32::new(0);

pub(crate) fn claim_global_pool() {
    IMPORTER.store(process::id(), Ordering::Relaxed);
}

/// Runs `job`, which may use rayon, and turns its error into an exception.
pub(crate) fn work<T: Send>(
    py: Python<'_>,
    job: impl FnOnce() -> ctcgraph::Result<T> + Send,
) -> PyResult<T> {
    let pool = own_pool(py)?;
    let result = py.detach(|| match pool {
        Some(pool) => pool.install(job),
        None => job(),
    });
    result.map_err(|error| exception(py, &error))
}

/// A fork from Python holds the GIL too, so it never copies the lock while that is held.
fn own_pool(_gil: Python<'_>) -> io::Result<Option<&'static ThreadPool>> {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

    let process = process::id();
    if process == IMPORTER.load(Ordering::Relaxed) {
        return Ok(None);
    }
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if pool.is_none_or(|(owner, _)| owner != process) {
        // Never dropped, since that would signal threads which a descendant does not have.
        let new = ThreadPoolBuilder::new().build().map_err(io::Error::other)?;
        *pool = Some((process, Box::leak(Box::new(new))));
    }
    Ok(pool.map(|(_, pool)| pool))
}

/// Something with threads of its own. A forked copy must neither wait for them nor join them.
pub(crate) struct Unforked<T> {
    value: ManuallyDrop<T>,
    owner: u32,
}

impl<T> Unforked<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), owner: process::id() }
    }

    pub(crate) fn get(&self) -> PyResult<&T> {
        let message = "this iterator was made before a fork; make a new one in this process";
        (self.owner == process::id())
            .then_some(&*self.value)
            .ok_or(PyRuntimeError::new_err(message))
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.owner == process::id() {
            // SAFETY: the value is not used again.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}
