//! What a batch of word graphs remembers, so that a path can be told in words.

use std::sync::Arc as Shared;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Arrays, Expansion, Fsa, FsaError, Step, Topology};
use crate::{Label, Result, TokenIds};

/// Waking a thread costs about as much as expanding this many transcripts.
pub(crate) const MIN_TRANSCRIPTS_TO_SHARE: usize = 8;

/// The part of a transcript that a token belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Part {
    /// The optional silence.
    Silence,
    /// A pronunciation of a word.
    Word {
        /// The position of the word's id in the target.
        position: u32,
        /// The position of the pronunciation among those of the word, from 0.
        variant: u32,
    },
}

/// The ways to spell one transcript in tokens.
pub(crate) struct Spelled {
    /// No input is ε or the blank.
    pub(crate) tokens: Fsa,
    /// One for each arc.
    pub(crate) parts: Vec<Part>,
}

/// What a batch of word graphs was compiled from.
#[derive(Clone)]
pub(crate) struct WordChains {
    pub(crate) topology: Topology,
    pub(crate) blank: Label,
    /// Word ids.
    pub(crate) targets: TokenIds,
    pub(crate) spelled: Vec<Shared<Spelled>>,
}

impl WordChains {
    /// The graphs of frames.
    pub(crate) fn expand(&self) -> Result<Arrays, FsaError> {
        let graphs = (0..self.spelled.len()).into_par_iter().with_min_len(MIN_TRANSCRIPTS_TO_SHARE);
        Expansion::build(&graphs.map(|index| self.expansion(index).measured()).collect::<Vec<_>>())
    }

    /// For each arc of the graph at `index` that starts a token, the part that it belongs to.
    pub(crate) fn parts(&self, index: usize) -> Vec<Option<Part>> {
        let part = |step| match step {
            Step::Start(arc) => Some(self.spelled[index].parts[arc]),
            Step::Hold | Step::Rest => None,
        };
        self.expansion(index).steps().into_iter().map(part).collect()
    }

    fn expansion(&self, index: usize) -> Expansion<'_> {
        Expansion::new(&self.spelled[index].tokens, self.topology, self.blank)
    }

    pub(super) fn select(&self, indices: &[usize]) -> Result<Self> {
        let targets = self.targets.select(indices)?;
        let spelled = indices.iter().map(|&index| self.spelled[index].clone()).collect();
        Ok(Self { targets, spelled, ..*self })
    }

    /// All of `parts`, if they share a topology and a blank.
    pub(super) fn concat(parts: &[&Self]) -> Option<Self> {
        let Self { topology, blank, .. } = **parts.first()?;
        let targets = TokenIds::concat(parts.iter().map(|part| &part.targets)).ok()?;
        let spelled = parts.iter().flat_map(|part| part.spelled.iter().cloned()).collect();
        let alike = parts.iter().all(|part| (part.topology, part.blank) == (topology, blank));
        alike.then_some(Self { topology, blank, targets, spelled })
    }
}
