use super::Mapped;
use crate::{Fsa, Side};

/// The acceptor of the labels on `side`.
///
/// The arc map is the identity. Time: O(V + E).
pub fn project(fsa: &Fsa, side: Side) -> Mapped {
    Mapped::relabelled(fsa, |arc| (arc.label(side), arc.label(side)))
}
