//! Stopping a long call from outside, as Ctrl-C does in Python.
//!
//! Long loops call [`check_interrupt`]. On a thread that is told to stop, it unwinds, so that no
//! result type has to carry the case, and unfinished files are removed as after any error.

use std::cell::Cell;
use std::panic;

/// The panic payload of [`check_interrupt`].
#[derive(Debug)]
pub struct Interrupted;

/// Says whether the work on this thread is to stop.
pub type StopCheck = fn() -> bool;

thread_local! {
    static SHOULD_STOP: Cell<Option<StopCheck>> = const { Cell::new(None) };
}

/// Sets this thread's stop check and returns the previous one. By default there is none.
pub fn set_stop_check(check: Option<StopCheck>) -> Option<StopCheck> {
    SHOULD_STOP.replace(check)
}

/// Unwinds if this thread's check says to stop.
#[inline]
pub fn check_interrupt() {
    if SHOULD_STOP.get().is_some_and(|should_stop| should_stop()) {
        panic::resume_unwind(Box::new(Interrupted));
    }
}

/// Calls [`check_interrupt`] every 1,024 steps, for loops whose iterations are very short.
#[inline]
pub fn check_interrupt_at(step: usize) {
    if step.is_multiple_of(1 << 10) {
        check_interrupt();
    }
}
