//! Viterbi on a token chain, with two bits of backpointer for each token and frame.
//!
//! A row has the blanks of all slots, and then the tokens with minus infinity before them, so that
//! token `j` is at `j + 1`.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::{Rows, Search};
use crate::score::align::path::Visit;
use crate::score::trellis::batch::Chain;
use crate::simd::float::Real;
use crate::simd::gather::Indices;

/// The slots whose backpointers share a byte.
const GROUP: usize = 8;

/// A bit for each slot of a group.
#[derive(Clone, Copy, Default)]
struct Backpointers {
    /// The previous token scored higher than the slot's blank.
    from_token: u8,
    /// The slot's token was entered at this frame.
    entered: u8,
}

pub(super) struct ChainSearch<'a> {
    level: Level,
    chain: &'a Chain,
    tokens: usize,
    groups: usize,
    /// The position of each column in a row of scores.
    positions: &'a [u32],
    frames: usize,
    open_ends: bool,
    /// Minus infinity for each slot that cannot skip, else 0.
    skip_scores: Vec<f64>,
    token_positions: Indices,
    backpointers: Vec<Backpointers>,
    /// The current state of the backtrace, once it has begun: twice the slot, plus 1 for its token.
    place: Option<usize>,
}

impl<'a> ChainSearch<'a> {
    pub(super) fn new(
        level: Level,
        chain: &'a Chain,
        positions: &'a [u32],
        frames: usize,
        open_ends: bool,
    ) -> Self {
        let groups = chain.skips.len().div_ceil(GROUP);
        let score = |&skips: &bool| if skips { 0.0 } else { f64::NEG_INFINITY };
        let mut skip_scores: Vec<f64> = chain.skips.iter().map(score).collect();
        skip_scores.resize(groups * GROUP, 0.0);
        let position = |&column: &u32| positions[column as usize];
        let mut token_positions: Vec<u32> = chain.token_columns.iter().map(position).collect();
        // The slots past the last token are on no path, so they may read any column.
        token_positions.resize(groups * GROUP, position(&chain.blank_column));
        Self {
            level,
            chain,
            tokens: chain.token_columns.len(),
            groups,
            positions,
            frames,
            open_ends,
            skip_scores,
            token_positions: Indices::new(token_positions),
            backpointers: Vec::new(),
            place: None,
        }
    }

    /// The column that the blank of `slot` reads. At an open end, the wildcard may take its place.
    #[inline]
    fn blank_column<G: Real>(&self, slot: usize, scores: &[G]) -> usize {
        let (blank, wildcard) = (self.chain.blank_column as usize, self.positions.len() - 1);
        let is_open = self.open_ends && (slot == 0 || slot == self.tokens);
        if is_open && self.score(scores, wildcard) > self.score(scores, blank) {
            wildcard
        } else {
            blank
        }
    }

    #[inline]
    fn score<G: Real>(&self, scores: &[G], column: usize) -> f64 {
        scores[self.positions[column] as usize].wide()
    }

    /// The groups that can matter after `frame`, since a path moves at most one slot in a frame.
    /// The other groups keep stale values, which never affect these.
    fn band(&self, frame: usize, segment_end: usize) -> Range<usize> {
        let (goal, deadline) =
            self.place.map_or((self.tokens, self.frames), |at| (at / 2, segment_end));
        let lowest = goal.saturating_sub(deadline - frame);
        lowest / GROUP..goal.min(frame + 1) / GROUP + 1
    }

    #[inline(always)]
    fn forward_frames<S: Simd, G: Real>(
        &mut self,
        simd: S,
        row: &mut [f64],
        frames: Range<usize>,
        rows: &mut dyn Rows<G>,
    ) {
        let (blanks, tokens) = row.split_at_mut(self.groups * GROUP);
        let loop_score = if self.chain.loops { 0.0 } else { f64::NEG_INFINITY };
        for index in 0..frames.len() {
            crate::threads::check_interrupt();
            let (scores, band) = (rows.next(), self.band(frames.start + index, frames.end));
            if band.is_empty() {
                continue;
            }
            let end = |slot: usize| {
                (
                    slot,
                    blanks[slot].max(tokens[slot])
                        + self.score(scores, self.blank_column(slot, scores)),
                )
            };
            let open_ends = self.open_ends.then(|| [end(0), end(self.tokens)]);
            let blank_score = self.score(scores, self.chain.blank_column as usize);
            let backpointers = &mut self.backpointers[index * self.groups..][..self.groups];
            // Cut to one length, which spares the loop most bounds checks.
            let slots = band.start * GROUP..band.end * GROUP;
            let groups = blanks[slots.clone()]
                .as_chunks_mut::<GROUP>()
                .0
                .iter_mut()
                .zip(self.skip_scores[slots.clone()].as_chunks::<GROUP>().0)
                .zip(self.token_positions.runs::<G, GROUP>(scores, slots.clone()))
                .zip(&mut backpointers[band]);
            let tokens = &mut tokens[slots.start..=slots.end];
            // Downward, so that each token is read before it is overwritten.
            for (group, (((blanks, skip_scores), emitted), backpointers)) in
                groups.enumerate().rev()
            {
                let tokens = &mut tokens[group * GROUP..][..=GROUP];
                let blank = f64x8::from_slice(simd, blanks);
                let before = f64x8::from_slice(simd, &tokens[..GROUP]);
                let staying = f64x8::from_slice(simd, &tokens[1..]) + loop_score;
                let entering = blank.max(before + f64x8::from_slice(simd, skip_scores));
                *backpointers = Backpointers {
                    from_token: before.simd_gt(blank).to_bitmask() as u8,
                    entered: entering.simd_gt(staying).to_bitmask() as u8,
                };
                (blank.max(before) + blank_score).store_slice(blanks);
                (entering.max(staying) + f64x8::simd_from(simd, emitted.map(G::wide)))
                    .store_slice(&mut tokens[1..]);
            }
            if let Some(ends) = open_ends {
                ends.into_iter().for_each(|(slot, score)| blanks[slot] = score);
            }
        }
    }
}

impl<G: Real> Search<G> for ChainSearch<'_> {
    fn start(&mut self) -> Vec<f64> {
        let mut row = vec![f64::NEG_INFINITY; 2 * self.groups * GROUP + 1];
        row[0] = 0.0;
        row
    }

    fn record_bytes(&self) -> usize {
        self.groups * size_of::<Backpointers>()
    }

    fn forward(&mut self, start: &[f64], frames: Range<usize>, rows: &mut dyn Rows<G>) -> Vec<f64> {
        let mut row = start.to_vec();
        self.backpointers.resize(frames.len() * self.groups, Backpointers::default());
        dispatch!(self.level, simd => self.forward_frames(simd, &mut row, frames, rows));
        row
    }

    fn finish(&mut self, last: &[f64]) -> f64 {
        let (blank, token) = (last[self.tokens], last[self.groups * GROUP + self.tokens]);
        self.place = Some(2 * self.tokens - usize::from(token > blank));
        blank.max(token)
    }

    fn backtrace(&mut self, rows: &dyn Rows<G>, visits: &mut [Visit]) {
        let mut place = self.place.unwrap_or_default();
        for (index, visit) in visits.iter_mut().enumerate().rev() {
            let scores = rows.earlier(index);
            let (slot, is_token) = (place / 2, place % 2 == 1);
            let column = match is_token {
                true => self.chain.token_columns[slot] as usize,
                false => self.blank_column(slot, scores),
            };
            *visit = Visit {
                score: self.score(scores, column),
                column: column as u32,
                place: place as u32,
            };

            let backpointers = self.backpointers[index * self.groups + slot / GROUP];
            let is_set = |bits: u8| bits >> (slot % GROUP) & 1 == 1;
            if !is_token || is_set(backpointers.entered) {
                let from_token =
                    is_set(backpointers.from_token) && (!is_token || self.chain.skips[slot]);
                place = 2 * slot - usize::from(from_token);
            }
        }
        self.place = Some(place);
    }
}
