//! How many threads a call may use, and the pools that have them.

use std::process;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ctcgraph::threads::{self, StopCheck};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use rayon::ThreadPool;

use crate::convert::whole;

/// Set while the work of the main thread is being stopped. Other threads have a pool that ignores it.
pub(crate) static IS_STOPPING: AtomicBool = AtomicBool::new(false);

struct State {
    /// The user's count, and the process that set it.
    chosen: Option<(usize, u32)>,
    /// For other threads, and for the main one.
    pools: [Option<Pool>; 2],
}

struct Pool {
    process: u32,
    count: usize,
    threads: Option<Arc<ThreadPool>>,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A fork copies a pool without its threads, so they cannot be told to end.
        if self.process != process::id() {
            std::mem::forget(self.threads.take());
        }
    }
}

/// Locking requires the GIL. A fork from Python holds the GIL too, so it never copies a held lock.
fn state(_gil: Python<'_>) -> MutexGuard<'static, State> {
    static STATE: Mutex<State> = Mutex::new(State { chosen: None, pools: [None, None] });
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sets the number of threads that a call may use. It overrides the environment and PyTorch's
/// setting.
#[pyfunction]
pub(crate) fn set_num_threads(
    py: Python<'_>,
    #[pyo3(from_py_with = whole)] count: usize,
) -> PyResult<()> {
    if !(1..=rayon::max_num_threads()).contains(&count) {
        return Err(PyValueError::new_err(format!("there cannot be {count} threads")));
    }
    state(py).chosen = Some((count, process::id()));
    Ok(())
}

/// The number of threads that a call may use.
///
/// Unless `set_num_threads` or `RAYON_NUM_THREADS` says otherwise, it is the number of cores,
/// capped by `torch.get_num_threads()` or `OMP_NUM_THREADS`. A worker of a `DataLoader` has one.
#[pyfunction]
pub(crate) fn get_num_threads(py: Python<'_>) -> PyResult<usize> {
    let is_worker = || {
        call_if_imported(intern!(py, "torch.utils.data"), intern!(py, "get_worker_info"))
            .map(|info| info.is_some_and(|info| !info.is_none()))
    };
    let chosen = state(py).chosen;
    Ok(match chosen {
        Some((count, process)) if process == process::id() => count,
        _ if is_worker()? => 1,
        Some((count, _)) => count,
        None => {
            let of_torch = call_if_imported(intern!(py, "torch"), intern!(py, "get_num_threads"))?;
            threads::default_count(of_torch.and_then(|count| count.extract().ok()))
        }
    })
}

/// A module that is still being imported may lack the function.
fn call_if_imported<'py>(
    module: &Bound<'py, PyString>,
    function: &Bound<'py, PyString>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let modules = MODULES.import(module.py(), "sys", "modules")?;
    let Some(module) = modules.get_item(module)? else { return Ok(None) };
    module.getattr_opt(function)?.map(|function| function.call0()).transpose()
}

/// Only the main thread gets signals.
pub(crate) fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let call = |name| call_if_imported(intern!(py, "threading"), name);
    match call(intern!(py, "main_thread"))?.zip(call(intern!(py, "get_ident"))?) {
        Some((main, own)) => main.getattr(intern!(py, "ident"))?.eq(own),
        None => Ok(true),
    }
}

/// Returns `None` if the work should run on the calling thread.
pub(crate) fn pool(py: Python<'_>, is_main: bool) -> PyResult<Option<Arc<ThreadPool>>> {
    let (process, count) = (process::id(), get_num_threads(py)?);
    let pool = &mut state(py).pools[usize::from(is_main)];
    if pool.as_ref().is_none_or(|pool| (pool.process, pool.count) != (process, count)) {
        let check: StopCheck = || IS_STOPPING.load(Ordering::Relaxed);
        let threads = threads::pool(count, is_main.then_some(check)).map(Arc::new);
        *pool = Some(Pool { process, count, threads });
    }
    Ok(pool.as_ref().and_then(|pool| pool.threads.clone()))
}
