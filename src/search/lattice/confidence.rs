//! Word posteriors as confidences.

use super::Lattice;
use crate::algo::{Semiring, arc_posteriors};
use crate::{DecodedWord, EPSILON, Label, Result};

/// The arcs that write a word, sorted by word and frame, with their posterior probabilities.
pub(super) struct WordPosteriors(Vec<((Label, usize), f64)>);

impl WordPosteriors {
    pub(super) fn new(lattice: &Lattice) -> Result<Self> {
        let arcs = lattice.fsa.arcs().iter().zip(&*lattice.arcs);
        let arcs = arcs.zip(arc_posteriors(&lattice.fsa, Semiring::Log)?);
        let mut words: Vec<_> = arcs
            .filter(|((arc, _), _)| arc.output != EPSILON)
            .map(|((arc, origin), posterior)| {
                ((arc.output, origin.frame as usize), posterior.exp())
            })
            .collect();
        words.sort_by_key(|&(key, _)| key);
        words.dedup_by(|(key, posterior), (kept, sum)| {
            *sum += if key == kept { *posterior } else { 0.0 };
            key == kept
        });
        Ok(Self(words))
    }

    /// Paths disagree about the frame of a word, so a word's confidence is the posterior that it is
    /// written anywhere between its neighbours. A repeated word shares that time with its repeat.
    pub(super) fn assign(&self, words: &mut [DecodedWord]) {
        for index in 0..words.len() {
            let DecodedWord { id, frame, .. } = words[index];
            let first = match index.checked_sub(1).map(|before| &words[before]) {
                Some(before) if before.id == id => before.frame.midpoint(frame) + 1,
                Some(before) => before.frame + 1,
                None => 0,
            };
            let last = match words.get(index + 1) {
                Some(after) if after.id == id => frame.midpoint(after.frame),
                Some(after) => after.frame.saturating_sub(1),
                None => usize::MAX,
            };
            let later = &self.0[self.0.partition_point(|&(key, _)| key < (id, first.min(frame)))..];
            let inside = later.iter().take_while(|&&(key, _)| key <= (id, last.max(frame)));
            let sum: f64 = inside.map(|(_, posterior)| posterior).sum();
            words[index].confidence = Some(sum.min(1.0) as f32);
        }
    }
}
