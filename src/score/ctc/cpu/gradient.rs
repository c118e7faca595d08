//! From posteriors to a dense gradient, on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::memory::{CACHE_LINE, prefetch};
use crate::score::trellis::batch::Columns;
use crate::score::{Emissions, Layout};
use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::FrameSummary;
#[cfg(target_arch = "x86_64")]
use crate::simd::streaming as stream;
use crate::{Float, Result};

/// Each task covers at least a huge page, so that two threads do not fault on the same one.
const TASK_BYTES: usize = 2 << 20;

/// Logits are prefetched at least this far before they are read.
const PREFETCH_BYTES: usize = 4 << 10;

/// One utterance's part in the gradient.
pub(crate) enum Posteriors<F> {
    NoPath,
    Invalid,
    Paths {
        columns: Columns,
        /// A padded row of the columns for each frame.
        values: Vec<F>,
        /// For logits.
        softmax: Option<Vec<FrameSummary>>,
    },
}

/// What the memory for a gradient holds beforehand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    Zeros,
    Anything,
}

pub(crate) struct Gradient<'a, F> {
    pub(crate) posteriors: &'a [Posteriors<F>],
    pub(crate) emissions: &'a Emissions<'a, F>,
    pub(crate) weights: &'a [F],
    pub(crate) layout: Layout,
}

impl<F: Float> Gradient<'_, F> {
    pub(crate) fn write(&self, out: &mut [F], contents: Contents) -> Result<()> {
        let (level, classes) = (instruction_set()?, self.emissions.shape.classes);
        let rows = self.rows_in(TASK_BYTES);
        out.par_chunks_mut(rows * classes).enumerate().for_each(|(task, out)| {
            crate::threads::check_interrupt();
            // A fresh page is in the cache already, since the operating system has just zeroed it.
            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = level.as_avx2()
                && contents == Contents::Anything
                && self.emissions.shape.size() * size_of::<F>() >= stream::MIN_BYTES
            {
                let block_rows = self.rows_in(stream::BLOCK_BYTES);
                return stream::fill(avx2, out, block_rows * classes, |index, block| {
                    self.write_rows(level, task * rows + index * block_rows, block, contents);
                });
            }
            self.write_rows(level, task * rows, out, contents);
        });
        Ok(())
    }

    fn rows_in(&self, bytes: usize) -> usize {
        bytes.div_ceil(self.emissions.shape.classes.saturating_mul(size_of::<F>()))
    }

    /// The utterance and the frame of a row, unless that is padding.
    #[inline(always)]
    fn locate(&self, row: usize) -> Option<(usize, usize)> {
        let [utterances, frames, _] = self.emissions.shape();
        let (utterance, frame) = match self.layout {
            Layout::BatchFirst => (row / frames, row % frames),
            Layout::TimeFirst => (row % utterances, row / utterances),
        };
        (frame < *self.emissions.lengths().get(utterance)?).then_some((utterance, frame))
    }

    fn write_rows(&self, level: Level, first: usize, out: &mut [F], contents: Contents) {
        let mut scratch = Vec::new();
        dispatch!(level, simd => {
            for (row, out) in (first..).zip(out.chunks_exact_mut(self.emissions.shape.classes)) {
                self.write_row(simd, row, out, contents, &mut scratch);
            }
        });
    }

    #[inline(always)]
    fn write_row<S: Simd>(
        &self,
        simd: S,
        row: usize,
        out: &mut [F],
        contents: Contents,
        scratch: &mut Vec<F>,
    ) {
        let clear = |out: &mut [F]| {
            if contents != Contents::Zeros {
                out.fill(F::default());
            }
        };
        let Some((utterance, frame)) = self.locate(row) else { return clear(out) };
        let (columns, values, summaries) = match &self.posteriors[utterance] {
            Posteriors::NoPath => return clear(out),
            Posteriors::Invalid => return out.fill(F::of(f64::NAN)),
            Posteriors::Paths { columns, values, softmax } => (columns, values, softmax),
        };
        let posteriors = &values[frame * columns.padded_len()..][..columns.len()];
        for line in posteriors.chunks(CACHE_LINE / size_of::<F>()) {
            prefetch(line.as_ptr().wrapping_add(columns.padded_len()));
        }
        let scores = match summaries.is_some() || columns.has_wildcard() {
            true => self.emissions.frame(utterance, frame, scratch),
            false => &[],
        };
        let weight = self.weights[utterance];
        let classes = columns.classes().iter().map(|&class| class as usize).zip(posteriors);
        if let Some(summaries) = summaries {
            let (later_utterance, later_frame) =
                self.locate(row + self.rows_in(PREFETCH_BYTES)).unwrap_or((utterance, frame + 1));
            let upcoming = self.emissions.address(later_utterance, later_frame, 0);
            summaries[frame].write_softmax(simd, scores, upcoming, weight, out);
            classes.for_each(|(class, &posterior)| out[class] -= weight * posterior);
        } else {
            clear(out);
            // Reading a fresh page before writing it would fault twice.
            classes.for_each(|(class, &posterior)| out[class] = F::default() - weight * posterior);
        }
        if let Some(&posterior) = posteriors.last().filter(|_| columns.has_wildcard()) {
            let better =
                |best: usize, class: usize| if scores[class] > scores[best] { class } else { best };
            out[(0..scores.len()).fold(0, better)] -= weight * posterior;
        }
    }
}
