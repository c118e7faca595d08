//! The fused recursions of a token chain: two additions for each token and frame.
//!
//! A row has the blanks of all slots, and then the tokens with a zero before them, so that token `j`
//! is at `j + 1`. Going back is the same step with the two neighbouring tokens' roles swapped.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::cpu::{Probabilities, Trellis};
use crate::score::batch::Chain;
use crate::score::float::Real;
use crate::score::scaled::{
    MAX_LANES, Scaled, ScaledArray, Vector, lanes, load, log_sum, padded, splat, store,
};

pub(super) struct ChainTrellis<'a, F> {
    chain: &'a Chain,
    /// The slots, with padding.
    slots: usize,
    /// The length of a row of posteriors.
    columns: usize,
    /// 1 for each slot that skips.
    skips: Vec<F>,
    /// The probabilities of the tokens at one frame, laid out as in a row.
    emitted: ScaledArray<F>,
    /// The start of the segment, and the row after each of its frames.
    rows: &'a mut ScaledArray<F>,
    /// The paths from each state to the end, with the state's own frame.
    ahead: ScaledArray<F>,
    /// The paths through each state at one frame.
    through: ScaledArray<F>,
    token_shares: Vec<F>,
}

impl<'a, F: Real> ChainTrellis<'a, F> {
    pub(super) fn new(chain: &'a Chain, columns: usize, rows: &'a mut ScaledArray<F>) -> Self {
        let slots = padded(chain.skips.len());
        let mut skips: Vec<F> = chain.skips.iter().map(|&skips| F::from(skips)).collect();
        skips.resize(slots, F::default());
        let mut ahead = ScaledArray::zeros(row_len(slots));
        ahead.set_log(chain.token_columns.len(), 0.0);
        Self {
            chain,
            slots,
            columns,
            skips,
            emitted: ScaledArray::zeros(slots + 1),
            rows,
            ahead,
            through: ScaledArray::zeros(2 * slots),
            token_shares: vec![F::default(); slots],
        }
    }

    /// Gathers a frame's token probabilities, so that token `j` is at `j + 1`, and gives the blank's.
    #[inline(always)]
    fn read_frame<S: Simd>(
        &mut self,
        simd: S,
        probabilities: &Probabilities<F>,
        frame: usize,
    ) -> Scaled<S, F> {
        let row = frame * probabilities.stride;
        self.emitted.gather(1, &probabilities.values, row, &self.chain.token_columns);
        probabilities.values.splat(simd, row + self.chain.blank_column as usize)
    }

    /// The sums that enter the blanks and tokens of some slots, from their blanks, the tokens that
    /// are being entered, and the tokens on the other side of the blanks.
    #[inline(always)]
    fn step<S: Simd>(
        &self,
        skips: Vector<S, F>,
        [blank, token, neighbour]: [Scaled<S, F>; 3],
    ) -> (Scaled<S, F>, Scaled<S, F>) {
        let either = blank.plus(neighbour);
        let entering = either.or_else(blank, skips);
        (either, if self.chain.loops { entering.plus(token) } else { entering })
    }

    #[inline(always)]
    fn forward_frames<S: Simd>(&mut self, simd: S, probabilities: &Probabilities<F>) {
        let (slots, row_len) = (self.slots, row_len(self.slots));
        for frame in 0..probabilities.frames {
            let blank_emitted = self.read_frame(simd, probabilities, frame);
            self.rows.clear((frame + 1) * row_len + slots);
            for slot in (0..slots).step_by(lanes::<S, F>()) {
                let (rows, at) = (&self.rows, frame * row_len + slot);
                let before = [
                    rows.load(simd, at),
                    rows.load(simd, at + slots + 1),
                    rows.load(simd, at + slots),
                ];
                let (blank, token) = self.step(load(simd, &self.skips, slot), before);
                let token = token.times(self.emitted.load(simd, slot + 1));
                self.rows.store(at + row_len, blank.times(blank_emitted).normalized());
                self.rows.store(at + row_len + slots + 1, token.normalized());
            }
        }
    }

    #[inline(always)]
    fn backward_frames<S: Simd>(
        &mut self,
        simd: S,
        probabilities: &Probabilities<F>,
        shares: &mut [F],
    ) {
        let (slots, row_len) = (self.slots, row_len(self.slots));
        for (frame, shares) in shares.chunks_exact_mut(self.columns).enumerate().rev() {
            let blank_emitted = self.read_frame(simd, probabilities, frame);
            let mut largest = splat::<S, F>(simd, f64::NEG_INFINITY);
            // Upward, so that each token is read before it is overwritten.
            for slot in (0..slots).step_by(lanes::<S, F>()) {
                let ahead = &self.ahead;
                let after = [
                    ahead.load(simd, slot),
                    ahead.load(simd, slot + slots),
                    ahead.load(simd, slot + slots + 1),
                ];
                let (blank, token) = self.step(load(simd, &self.skips, slot), after);
                self.ahead.store(slot, blank.times(blank_emitted).normalized());
                self.ahead
                    .store(slot + slots, token.times(self.emitted.load(simd, slot)).normalized());

                let at = (frame + 1) * row_len + slot;
                let blank = blank.times(self.rows.load(simd, at));
                let token = token.times(self.rows.load(simd, at + slots));
                largest = largest.max(blank.exponent.max(token.exponent));
                self.through.store(slot, blank);
                self.through.store(slot + slots, token);
            }

            let largest = largest.reduce_max();
            let mut blank_shares = splat::<S, F>(simd, 0.0);
            for slot in (0..slots).step_by(lanes::<S, F>()) {
                blank_shares += self.through.load(simd, slot).relative_to(largest);
                let token = self.through.load(simd, slot + slots).relative_to(largest);
                store::<S, F>(token, &mut self.token_shares, slot);
            }
            shares[self.chain.blank_column as usize] += blank_shares.reduce_sum();
            for (&column, &share) in self.chain.token_columns.iter().zip(&self.token_shares[1..]) {
                shares[column as usize] += share;
            }
        }
    }
}

fn row_len(slots: usize) -> usize {
    2 * slots + MAX_LANES
}

impl<F: Real> Trellis<F> for ChainTrellis<'_, F> {
    fn start(&mut self) -> ScaledArray<F> {
        let mut row = ScaledArray::zeros(row_len(self.slots));
        row.set_log(0, 0.0);
        row
    }

    fn forward(
        &mut self,
        start: &ScaledArray<F>,
        probabilities: &Probabilities<F>,
    ) -> ScaledArray<F> {
        let last = probabilities.frames * start.len();
        self.rows.grow_to(last + start.len());
        self.rows.copy_from(0, start, 0..start.len());
        dispatch!(Level::new(), simd => self.forward_frames(simd, probabilities));
        self.rows.copy_of(last..last + start.len())
    }

    fn total(&self, last: &ScaledArray<F>) -> f64 {
        let tokens = self.chain.token_columns.len();
        log_sum([last.log(tokens), last.log(self.slots + tokens)].into_iter())
    }

    fn backward(&mut self, probabilities: &Probabilities<F>, shares: &mut [F]) {
        dispatch!(Level::new(), simd => self.backward_frames(simd, probabilities, shares));
    }
}
