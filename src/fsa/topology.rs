use serde::{Deserialize, Serialize};

use crate::Label;

/// The CTC topology: the rule by which a string of frame labels collapses to a string of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Topology {
    /// Ordinary CTC: equal tokens in a row need a blank between them
    #[default]
    Standard,
    /// As k2's modified: no blank is needed between equal tokens
    Modified,
    /// As WeNet's: the paths of modified, with an epsilon arc after each token
    Compact,
    /// Each token lasts exactly one frame
    Minimal,
}

/// A topology, as three flags. The compilers, the kernels and the searches read these flags, and
/// never match on the topology itself. In every topology a blank may precede or follow any token,
/// for any number of frames.
///
/// It is `TopologyRule` of fsa.cuh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct TopologyRule {
    /// A token may last several frames, so it has a state with a self-loop.
    pub(crate) tokens_loop: bool,
    /// Two equal tokens in a row need a blank between them.
    pub(crate) repeats_need_blank: bool,
    /// A token's state is left by one ε arc, and not by an arc for each token that may follow.
    pub(crate) exits_by_epsilon: bool,
}

impl TopologyRule {
    /// Whether `next` may follow `token` with no blank between them.
    #[inline(always)]
    pub(crate) fn may_skip_blank(self, token: Label, next: Label) -> bool {
        !self.repeats_need_blank || token != next
    }

    /// Whether a token's state has an arc for each token that may follow it.
    #[inline(always)]
    pub(crate) fn has_skip_arcs(self) -> bool {
        self.tokens_loop && !self.exits_by_epsilon
    }
}

impl Topology {
    #[inline(always)]
    pub(crate) const fn rule(self) -> TopologyRule {
        let (tokens_loop, repeats_need_blank, exits_by_epsilon) = match self {
            Self::Standard => (true, true, false),
            Self::Modified => (true, false, false),
            Self::Compact => (true, false, true),
            Self::Minimal => (false, false, false),
        };
        TopologyRule { tokens_loop, repeats_need_blank, exits_by_epsilon }
    }

    /// The minimum number of frames that an alignment of `target` needs.
    #[doc(hidden)]
    pub fn min_frames(self, target: &[Label]) -> usize {
        if !self.rule().repeats_need_blank {
            return target.len();
        }
        let pairs = target.iter().zip(target.iter().skip(1));
        target.len() + pairs.filter(|(token, next)| token == next).count()
    }
}
