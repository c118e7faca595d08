//! State that each GPU has once, and that lives as long as the process.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Mutex, PoisonError};

use super::Result;

pub(super) struct PerGpu<T: 'static>(Mutex<BTreeMap<usize, &'static T>>);

impl<T> PerGpu<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(super) fn get(
        &self,
        ordinal: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'static T> {
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(state) => Ok(state.get()),
            Entry::Vacant(slot) => Ok(slot.insert(Box::leak(make()?.into()))),
        }
    }
}
