use super::Mapped;
use crate::Fsa;

/// Swaps the input and the output label of every arc.
///
/// The arc map is the identity. Time: O(V + E).
pub fn invert(fsa: &Fsa) -> Mapped {
    Mapped::relabelled(fsa, |arc| (arc.output, arc.input))
}
