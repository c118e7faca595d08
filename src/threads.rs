//! How many threads the command line and the Python package use, and what happens if none can start.

use std::env;
use std::error::Error;
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::thread;

pub use ctcgraph_lexicon::interrupt::{
    Interrupted, StopCheck, check_interrupt, check_interrupt_at, set_stop_check,
};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The stack size of a main thread, since a pool runs work on its behalf.
const STACK_BYTES: usize = 8 << 20;

/// `RAYON_NUM_THREADS` if it is set. Otherwise the number of cores, capped by the `host` program's
/// thread limit or, if that is `None`, by `OMP_NUM_THREADS`.
pub fn default_count(host: Option<usize>) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZeroUsize::get));
    // OpenMP may list a number for each level of nesting.
    let variable = |name| {
        let count = env::var(name).ok()?.split(',').next()?.trim().parse().ok();
        count.map(NonZeroUsize::get)
    };
    let limit = || host.or_else(|| variable("OMP_NUM_THREADS")).unwrap_or(usize::MAX);
    variable("RAYON_NUM_THREADS").unwrap_or_else(|| limit().clamp(1, *CORES))
}

/// A pool whose threads poll `check` for interrupts. Returns `None` if `count` is at most 1, or if
/// the threads cannot start.
pub fn pool(count: usize, check: Option<StopCheck>) -> Option<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES);
    let builder = builder.thread_name(|index| format!("ctcgraph-{index}"));
    (count > 1).then(|| builder.start_handler(move |_| _ = set_stop_check(check)).build().ok())?
}

/// Starts rayon's global pool with the default count, unless it has been started.
pub fn start_global_pool() {
    let count = default_count(None);
    let start = || ThreadPoolBuilder::new().num_threads(count).build_global();
    // Of rayon's errors, only the failure to start a thread has a source.
    if count == 1 || start().is_err_and(|error| error.source().is_some()) {
        confine_to_caller();
    }
}

/// Makes this thread do all of its parallel work itself, from now on.
pub fn confine_to_caller() {
    if rayon::current_thread_index().is_none() {
        // It starts no thread, and so cannot fail. The calling thread stays in this pool
        // permanently.
        std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
}

/// Collects in full, so that the error is the first item's at any thread count.
pub(crate) fn in_order<T: Send, E: Send>(
    results: impl ParallelIterator<Item = Result<T, E>>,
) -> Result<Vec<T>, E> {
    results.collect::<Vec<_>>().into_iter().collect()
}
