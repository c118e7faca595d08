use serde::{Deserialize, Serialize};

use crate::Label;

/// The rule by which a string of frames spells a string of tokens.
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

impl Topology {
    /// The fewest frames in which `target` can be spelled.
    pub fn min_frames(self, target: &[Label]) -> usize {
        match self {
            Self::Standard => {
                let pairs = target.iter().zip(target.iter().skip(1));
                target.len() + pairs.filter(|(token, next)| token == next).count()
            }
            Self::Modified | Self::Compact | Self::Minimal => target.len(),
        }
    }
}
