//! The data that a batch of word graphs keeps, to map an alignment back to words.

use std::sync::Arc as Shared;

use rayon::prelude::*;

use super::token_graph::Part;
use super::{Arrays, Expansion, TokenGraph, Topology};
use crate::threads::in_order;
use crate::{Label, Result, TokenIds};

/// A batch of fewer words is done in a millisecond or two, and waking threads only delays it.
const MIN_WORDS_FOR_THREADS: usize = 4096;

/// What a batch of word graphs was compiled from.
#[derive(Clone)]
pub(crate) struct WordChains {
    pub(crate) topology: Topology,
    pub(crate) blank: Label,
    /// Word ids.
    pub(crate) targets: TokenIds,
    /// The token graph of each target, with all of its pronunciations.
    pub(crate) spelled: Vec<Shared<TokenGraph>>,
}

impl WordChains {
    /// Builds the token graph of each target with `spell`, and the frame-level graphs from those.
    pub(crate) fn compile(
        topology: Topology,
        blank: Label,
        targets: &TokenIds,
        spell: impl Fn(usize) -> Result<TokenGraph> + Sync,
    ) -> Result<(Self, Arrays)> {
        let expand = |index| Ok(Expansion::new(spell(index)?.into(), topology, blank));
        let least = if targets.flat().len() < MIN_WORDS_FOR_THREADS { usize::MAX } else { 1 };
        let indices = (0..targets.len()).into_par_iter().with_min_len(least);
        let expansions = in_order::<_, crate::Error>(indices.map(expand))?;
        let arrays = Expansion::build(&expansions)?;
        let spelled = expansions.into_iter().map(Expansion::into_graph).collect();
        Ok((Self { topology, blank, targets: targets.clone(), spelled }, arrays))
    }

    /// For each arc of the graph at `index` that starts a token, the part that it belongs to.
    pub(crate) fn parts(&self, index: usize) -> Vec<Option<Part>> {
        let spelled = &self.spelled[index];
        let origins = Expansion::new(spelled.clone(), self.topology, self.blank).origins();
        origins.into_iter().map(|origin| Some(spelled.parts[origin?])).collect()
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
