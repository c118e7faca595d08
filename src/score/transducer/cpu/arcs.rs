//! What the type of transducer and the delay penalty do to the scores of arcs, and to their gradient.

use rayon::prelude::*;

use crate::score::transducer::batch::{Boundary, Targets};
use crate::score::transducer::grids::{Arcs, Grids};
use crate::simd::float::Real;

/// Writes the score of every arc. `write` sets those that leave the nodes inside an utterance's
/// boundary, and the others are -∞, or NaN if it has a fault.
pub(super) fn write_arcs<F: Real>(
    targets: Targets<'_>,
    scores: Arcs<&mut [F]>,
    write: impl Fn(usize, &mut Arcs<&mut [F]>) + Sync,
) {
    let grids = targets.grids;
    let each: Vec<_> = grids.split(scores).zip(targets.boundaries).collect();
    each.into_par_iter().enumerate().for_each(|(utterance, (mut scores, boundary))| {
        scores.tokens.fill(boundary.no_score());
        scores.blanks.fill(boundary.no_score());
        write(utterance, &mut scores);
        let (penalty, middle) =
            (grids.delay_penalty.get(), (f64::from(boundary.last_frame) - 1.0) / 2.0);
        if grids.is_constrained == 0 && penalty == 0.0 {
            return;
        }
        for symbol in boundary.symbols() {
            for frame in boundary.frames() {
                let next = scores.blanks[grids.blank_arc(symbol + 1, frame)].wide();
                let token = &mut scores.tokens[grids.token_arc(symbol, frame)];
                let blank = if grids.is_constrained == 0 { 0.0 } else { next };
                *token = F::of(token.wide() + blank + penalty * (middle - frame as f64));
            }
        }
    });
}

/// The way back from [`write_arcs`], for a batch.
#[derive(Clone, Copy)]
pub(crate) struct Gradients<'a, F> {
    pub(crate) targets: Targets<'a>,
    pub(crate) arcs: Arcs<&'a [F]>,
    /// What multiplies those of each utterance.
    pub(crate) weights: &'a [f64],
    pub(crate) fastemit: f64,
}

/// The same for one utterance.
pub(super) struct UtteranceGradients<'a, F> {
    grids: Grids,
    arcs: Arcs<&'a [F]>,
    pub(super) boundary: &'a Boundary,
    pub(super) weight: f64,
    fastemit: f64,
}

impl<'a, F: Real> Gradients<'a, F> {
    #[inline]
    pub(super) fn of(self, utterance: usize) -> UtteranceGradients<'a, F> {
        let grids = self.targets.grids;
        UtteranceGradients {
            grids,
            arcs: grids.utterance(self.arcs, utterance),
            boundary: &self.targets.boundaries[utterance],
            weight: self.weights[utterance],
            fastemit: self.fastemit,
        }
    }
}

impl<F: Real> UtteranceGradients<'_, F> {
    /// Those of the scores that `write` gave a node, without the weight. A fault gives NaN.
    #[inline(always)]
    pub(super) fn at(&self, symbol: usize, frame: usize) -> Arcs<f64> {
        let Self { grids, arcs, boundary, .. } = self;
        if !(boundary.frames().contains(&frame) && boundary.nodes().contains(&symbol)) {
            return Arcs { tokens: 0.0, blanks: if boundary.fault == 0 { 0.0 } else { f64::NAN } };
        }
        let token = |from: usize| match boundary.symbols().contains(&from) {
            true => arcs.tokens[grids.token_arc(from, frame)].wide(),
            false => 0.0,
        };
        let entering = if grids.is_constrained == 0 { 0.0 } else { token(symbol.wrapping_sub(1)) };
        Arcs {
            tokens: token(symbol) * (1.0 + self.fastemit),
            blanks: arcs.blanks[grids.blank_arc(symbol, frame)].wide() + entering,
        }
    }
}
