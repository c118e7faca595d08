//! The commonest operations as methods, for callers that need no arc map.

use super::Epsilons;
use crate::{Fsa, Result, Side};

impl Fsa {
    /// [`algo::compose`](super::compose) with an ε filter, and without the arc map.
    ///
    /// # Errors
    /// As for that function.
    pub fn compose(&self, other: &Self) -> Result<Self> {
        Ok(super::compose(self, other, Epsilons::Filter)?.fsa)
    }

    /// [`algo::connect`](super::connect), without the arc map.
    ///
    /// # Errors
    /// As for that function.
    pub fn connect(&self) -> Result<Self> {
        Ok(super::connect(self)?.fsa)
    }

    /// [`algo::arc_sort`](super::arc_sort), without the arc map.
    ///
    /// # Errors
    /// As for that function.
    pub fn arc_sort(&self, side: Side) -> Result<Self> {
        Ok(super::arc_sort(self, side)?.fsa)
    }

    /// [`algo::invert`](super::invert), without the arc map.
    ///
    /// # Errors
    /// None at present.
    pub fn invert(&self) -> Result<Self> {
        Ok(super::invert(self).fsa)
    }

    /// [`algo::top_sort`](super::top_sort), without the arc map.
    ///
    /// # Errors
    /// As for that function.
    pub fn top_sort(&self) -> Result<Self> {
        Ok(super::top_sort(self)?.fsa)
    }
}
