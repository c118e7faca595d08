//! Carrying the lexicon's scores through the build, so that rescoring can find them.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::algo::ArcId;
use crate::threads::check_interrupt_at;
use crate::{Arc, Label, WILDCARD};

const FIRST_TAG: Label = WILDCARD + 1;

/// Output labels that each stand for a word, or ε, with a score. Arcs with different tags are never
/// merged.
#[derive(Default)]
pub(super) struct Tags(IndexSet<(Label, u32), RandomState>);

impl Tags {
    /// With a score of 0, it is `output` itself.
    pub(super) fn label(&mut self, output: Label, score: f32) -> Label {
        match score {
            0.0 => output,
            _ => FIRST_TAG + self.0.insert_full((output, score.to_bits())).0 as Label,
        }
    }

    /// Gives the arcs their real output labels, and lists the scores.
    pub(super) fn resolve(&self, arcs: &mut [Arc]) -> Vec<(ArcId, f32)> {
        let mut scores = Vec::new();
        for (position, arc) in (0..).zip(arcs).take_while(|_| !self.0.is_empty()) {
            check_interrupt_at(position as usize);
            let tag =
                arc.output.checked_sub(FIRST_TAG).and_then(|at| self.0.get_index(at as usize));
            if let Some(&(output, score)) = tag {
                arc.output = output;
                scores.push((position, f32::from_bits(score)));
            }
        }
        scores
    }
}
