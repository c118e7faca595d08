//! The ranges of the pruned loss, and the rows of the predictor that they pick.

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::Result;
use crate::score::transducer::batch::Targets;
use crate::score::transducer::grids::{Arcs, Grids};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::stored::Stored;
use crate::threads::{check_interrupt, check_interrupt_at};

pub(crate) fn write_ranges<F: Real>(
    targets: Targets<'_>,
    posteriors: Arcs<&[F]>,
    width: usize,
    ranges: &mut [i64],
) -> Result<()> {
    let (level, grids) = (instruction_set()?, targets.grids);
    let each = ranges.par_chunks_mut((grids.frames * width).max(1)).zip(targets.boundaries);
    each.enumerate().for_each(|(utterance, (ranges, boundary))| {
        let (symbols, frames) = (boundary.last_symbol as usize, boundary.last_frame as usize);
        if boundary.fault != 0 || width < grids.least_width(symbols, frames) {
            return ranges.fill(-1);
        }
        let posteriors = grids.utterance(posteriors, utterance);
        let best =
            dispatch!(level, _ => best_starts(grids, posteriors, width, frames.saturating_sub(1)));
        // Ranges must not move down, nor move up by more than a path can. The first is at 0, and the
        // last holds the last symbol.
        let step = if grids.skew == 0 { 1 } else { width as i64 - 1 };
        let (mut start, mut slack) = ((symbols + 1).saturating_sub(width) as i64, i64::MAX);
        for (frame, range) in ranges.chunks_mut(width).enumerate().rev() {
            start = best.get(frame).map_or(start, |&best| start.min(best.into()));
            slack = slack.min(frame as i64 * step - start);
            (frame as i64 * step - slack.max(0)..).zip(range).for_each(|(node, out)| *out = node);
        }
    });
    Ok(())
}

/// For each frame, the first of the best. A range gains its blank arcs, and loses the token arc that
/// enters it from below.
#[inline(always)]
fn best_starts<F: Real>(
    grids: Grids,
    posteriors: Arcs<&[F]>,
    width: usize,
    frames: usize,
) -> Vec<u32> {
    let (mut best, mut most) = (vec![0; frames], vec![F::of(f64::NEG_INFINITY); frames]);
    let mut kept = most.clone();
    for start in 0..=grids.symbols + 1 - width {
        check_interrupt();
        kept.fill(F::default());
        for symbol in start..start + width {
            let blanks = &posteriors.blanks[grids.blank_arc(symbol, 0)..];
            kept.iter_mut().zip(blanks).for_each(|(kept, &blank)| *kept += blank);
        }
        if start > 0 {
            let tokens = &posteriors.tokens[grids.token_arc(start - 1, 0)..];
            kept.iter_mut().zip(tokens).for_each(|(kept, &token)| *kept -= token);
        }
        for ((best, most), &kept) in best.iter_mut().zip(&mut most).zip(&kept) {
            (*best, *most) = if kept > *most { (start as u32, kept) } else { (*best, *most) };
        }
    }
    best
}

/// The node that each of an utterance's `picks` names, among its `nodes` rows of `width` values.
pub(crate) struct Picks<'a> {
    pub(crate) nodes: usize,
    pub(crate) picks: usize,
    pub(crate) width: usize,
    pub(crate) ranges: &'a [i64],
}

impl Picks<'_> {
    fn node(&self, pick: usize) -> Option<usize> {
        usize::try_from(self.ranges[pick]).ok().filter(|&node| node < self.nodes)
    }

    pub(crate) fn pick<F: Real, T: Stored<F>>(&self, rows: &[T], picked: &mut [T]) {
        picked.par_chunks_mut(self.width.max(1)).enumerate().for_each(|(pick, out)| {
            check_interrupt_at(pick);
            let first = pick / self.picks * self.nodes;
            match self.node(pick) {
                Some(node) => {
                    out.copy_from_slice(&rows[(first + node) * self.width..][..self.width])
                }
                None => T::write_with(out, &mut Vec::new(), |out| out.fill(F::of(f64::NAN))),
            }
        });
    }

    pub(crate) fn sum<F: Real, T: Stored<F>>(&self, picked: &[T], rows: &mut [T]) -> Result<()> {
        let (level, width) = (instruction_set()?, self.width);
        let sum_utterance = |(sums, wide): &mut (Vec<F>, Vec<F>),
                             (utterance, rows): (usize, &mut [T])| {
            check_interrupt();
            T::write_with(rows, sums, |sums| {
                sums.fill(F::default());
                for pick in utterance * self.picks..(utterance + 1) * self.picks {
                    let Some(node) = self.node(pick) else { continue };
                    let terms = T::widen(&picked[pick * width..][..width], wide);
                    dispatch!(level, _ => for (sum, &term) in sums[node * width..].iter_mut().zip(terms) {
                        *sum += term;
                    });
                }
            });
        };
        let each = rows.par_chunks_mut((self.nodes * width).max(1)).enumerate();
        each.for_each_init(Default::default, sum_utterance);
        Ok(())
    }
}
