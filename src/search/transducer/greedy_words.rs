//! What the greedy path has heard, by which a beam search is kept from skipping speech.

use super::pool::Path;

/// A hypothesis may be silent while the greedy path writes one token fewer than this.
const MAX_SKIPPED: usize = 4;

/// The frames of the greedy path's last tokens, oldest first, without its pauses.
#[derive(Default)]
pub(super) struct GreedyWords([Option<usize>; MAX_SKIPPED]);

impl GreedyWords {
    pub(super) fn push(&mut self, frame: usize) {
        self.0.rotate_left(1);
        self.0[MAX_SKIPPED - 1] = Some(frame);
    }

    /// Whether `path` has had no token since all of them.
    pub(super) fn are_skipped_by(&self, path: &Path) -> bool {
        !path.is_greedy && self.0[0].is_some_and(|frame| path.candidate.last.step.end <= frame)
    }
}
