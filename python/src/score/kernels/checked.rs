//! Which tensors have passed their check, so that the calls of one training step wait for it once.
//!
//! The check runs on the device in every call, and this only saves reading its verdict. So a change
//! that a tensor's version does not count can at worst give NaN in place of an error.

use std::sync::{Mutex, PoisonError};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

/// The latest claim of each kind is kept.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Boundaries,
    Symbols,
    Ranges,
}

/// That some tensors, as they are now, are valid for some sizes.
pub(super) struct Claim<'a, 'py> {
    pub(super) kind: Kind,
    pub(super) tensors: Vec<&'a Bound<'py, PyAny>>,
    pub(super) sizes: Vec<i64>,
}

struct Proof {
    tensors: Vec<(Py<PyWeakrefReference>, i64)>,
    sizes: Vec<i64>,
    least_width: usize,
}

/// No Python code runs while it is locked.
static PROOFS: Mutex<[Option<Proof>; 3]> = Mutex::new([const { None }; 3]);

impl Claim<'_, '_> {
    /// A tensor of inference mode has none.
    fn versions(&self) -> Option<Vec<i64>> {
        let version = |tensor: &&Bound<'_, PyAny>| {
            tensor.getattr(intern!(tensor.py(), "_version")).ok()?.extract().ok()
        };
        self.tensors.iter().map(version).collect()
    }

    /// What its check gave, if it has had one.
    pub(super) fn recall(&self) -> Option<usize> {
        let versions = self.versions()?;
        let proofs = PROOFS.lock().unwrap_or_else(PoisonError::into_inner);
        let proof = proofs[self.kind as usize].as_ref()?;
        let mut then_and_now = proof.tensors.iter().zip(self.tensors.iter().zip(versions));
        let holds = proof.sizes == self.sizes
            && proof.tensors.len() == self.tensors.len()
            && then_and_now.all(|((reference, then), (tensor, now))| {
                *then == now
                    && reference.bind(tensor.py()).upgrade().is_some_and(|it| it.is(tensor))
            });
        holds.then_some(proof.least_width)
    }

    pub(super) fn remember(self, least_width: usize) -> PyResult<()> {
        let Some(versions) = self.versions() else { return Ok(()) };
        let references =
            self.tensors.iter().map(|&tensor| PyWeakrefReference::new(tensor).map(Bound::unbind));
        let tensors = references.collect::<PyResult<Vec<_>>>()?.into_iter().zip(versions).collect();
        let proof = Proof { tensors, sizes: self.sizes, least_width };
        PROOFS.lock().unwrap_or_else(PoisonError::into_inner)[self.kind as usize] = Some(proof);
        Ok(())
    }
}
