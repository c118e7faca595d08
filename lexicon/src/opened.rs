//! The files that a command has read, so that it never writes over one.
//!
//! They are noted where they are opened, so no reader can be forgotten: a script's features and the
//! files of a model's folder count as a flag's own file does.

use std::cell::Cell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

static IS_NOTING: AtomicBool = AtomicBool::new(false);
static PATHS: Mutex<Vec<Arc<Path>>> = Mutex::new(Vec::new());

thread_local! {
    static IS_INSPECTING: Cell<bool> = const { Cell::new(false) };
}

/// From now on, every input of this process is noted.
pub fn start_noting() {
    IS_NOTING.store(true, Ordering::Relaxed);
}

/// Forgets the inputs, and notes no more.
pub fn stop_noting() {
    IS_NOTING.store(false, Ordering::Relaxed);
    take();
}

/// Notes that the file at `path` is an input.
pub fn note(path: &Arc<Path>) {
    if IS_NOTING.load(Ordering::Relaxed) && !IS_INSPECTING.get() {
        PATHS.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
    }
}

/// Runs `inspect`, which looks at what an earlier run has written. That is no input.
pub fn unnoted<T>(inspect: impl FnOnce() -> T) -> T {
    let before = IS_INSPECTING.replace(true);
    let result = inspect();
    IS_INSPECTING.set(before);
    result
}

/// The inputs that have been noted since the last call.
pub fn take() -> Vec<Arc<Path>> {
    std::mem::take(&mut PATHS.lock().unwrap_or_else(PoisonError::into_inner))
}
