//! Runs the library without the GIL, within the limit on threads, and stops it at Ctrl-C.
//!
//! Python runs signal handlers only when its main thread polls for them. So that thread polls while
//! it waits for a pool, or between the steps of its own work. If a handler raises, the work
//! unwinds.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{process, thread};

use ctcgraph::threads::{Interrupted, StopCheck, confine_to_caller, set_stop_check};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::error::exception;
use crate::threads::{IS_STOPPING, is_main_thread, pool};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// What a signal handler has raised.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    static LAST_POLLED: Cell<Instant> = Cell::new(Instant::now());
}

/// Runs `job`, which may use rayon, and turns its error into an exception.
pub(crate) fn work<T: Send>(
    py: Python<'_>,
    job: impl FnOnce() -> ctcgraph::Result<T> + Send,
) -> PyResult<T> {
    let (mut job, mut result) = (Some(job), None);
    run(py, &mut || result = job.take().map(|job| job()))?;
    result.expect("the job has run").map_err(|error| exception(py, &error))
}

/// It is not generic, so that the threads' code is compiled once and not for each job.
fn run(py: Python<'_>, job: &mut (dyn FnMut() + Send)) -> PyResult<()> {
    let is_main = is_main_thread(py)?;
    let pool = pool(py, is_main)?;
    let outcome = py.detach(|| match pool {
        Some(pool) if is_main => run_polling_signals(&pool, job),
        Some(pool) => {
            pool.install(job);
            Ok(())
        }
        None => run_here(is_main, job),
    });
    match (RAISED.take(), outcome) {
        (_, Err(payload)) if !payload.is::<Interrupted>() => panic::resume_unwind(payload),
        (Some(raised), _) => Err(raised),
        (None, Ok(())) => Ok(()),
        (None, Err(_)) => Err(PyRuntimeError::new_err("the call was interrupted")),
    }
}

/// As [`work`], for a job that takes about as long as waking a thread would, and that does not use
/// rayon.
pub(crate) fn brief<T: Send>(
    py: Python<'_>,
    job: impl FnOnce() -> ctcgraph::Result<T> + Send,
) -> PyResult<T> {
    py.detach(job).map_err(|error| exception(py, &error))
}

/// Uses [`brief`] if `size`, in bytes of text or in tokens, is too small for the library to
/// parallelise, and [`work`] otherwise.
pub(crate) fn work_of_size<T: Send>(
    py: Python<'_>,
    size: usize,
    job: impl FnOnce() -> ctcgraph::Result<T> + Send,
) -> PyResult<T> {
    if size < 16_000 { brief(py, job) } else { work(py, job) }
}

fn run_polling_signals(pool: &ThreadPool, job: impl FnOnce() + Send) -> thread::Result<()> {
    let (sender, receiver) = mpsc::sync_channel(1);
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(panic::catch_unwind(AssertUnwindSafe(job)))));
        let mut is_stopping = false;
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !is_stopping && has_raised() => {
                    is_stopping = true;
                    IS_STOPPING.store(true, Ordering::Relaxed);
                }
                Err(RecvTimeoutError::Timeout) => {}
                outcome => {
                    IS_STOPPING.store(false, Ordering::Relaxed);
                    return outcome.expect("the job sends its outcome");
                }
            }
        }
    })
}

fn run_here(is_main: bool, job: impl FnOnce()) -> thread::Result<()> {
    let check: StopCheck = || {
        let is_due = LAST_POLLED.get().elapsed() >= SIGNAL_INTERVAL;
        RAISED.with_borrow(Option::is_some) || (is_due && has_raised())
    };
    confine_to_caller();
    LAST_POLLED.set(Instant::now());
    let outer = set_stop_check(is_main.then_some(check));
    let outcome = panic::catch_unwind(AssertUnwindSafe(job));
    set_stop_check(outer);
    outcome
}

/// Runs the handlers of any signals that have come.
fn has_raised() -> bool {
    // A handler may call the library itself.
    let outer = set_stop_check(None);
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    set_stop_check(outer);
    LAST_POLLED.set(Instant::now());
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

/// A value that owns threads. A forked copy must neither wait for them nor join them.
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
