//! From posteriors to a dense gradient, on the CPU.

use rayon::prelude::*;

use crate::memory::zeroed;
use crate::score::batch::Columns;
use crate::score::frames::{FrameSummary, softmax};
use crate::score::{Emissions, Float, Layout};

/// One utterance's part in the gradient.
pub(super) enum Posteriors<F> {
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

pub(super) fn gradient<F: Float>(
    posteriors: &[Posteriors<F>],
    emissions: &Emissions<'_, F>,
    weights: &[F],
    layout: Layout,
) -> Vec<F> {
    /// A thread takes at least a huge page, so that no two fault in the same one.
    const TASK_BYTES: usize = 2 << 20;
    let [utterances, frames, classes] = emissions.shape();
    let mut gradient = zeroed(emissions.shape.size());
    let rows = gradient.par_chunks_exact_mut(classes).enumerate();
    let rows = rows.with_min_len(TASK_BYTES.div_ceil(classes * size_of::<F>()));
    rows.for_each_init(Vec::new, |scratch, (row, out)| {
        let (utterance, frame) = match layout {
            Layout::BatchFirst => (row / frames, row % frames),
            Layout::TimeFirst => (row % utterances, row / utterances),
        };
        if frame < emissions.lengths()[utterance] {
            let scores = |scratch| emissions.frame(utterance, frame, scratch);
            posteriors[utterance].write_frame(frame, || scores(scratch), weights[utterance], out);
        }
    });
    gradient
}

impl<F: Float> Posteriors<F> {
    /// `out` is zero so far.
    fn write_frame<'a>(
        &self,
        frame: usize,
        scores: impl FnOnce() -> &'a [F],
        weight: F,
        out: &mut [F],
    ) {
        let (columns, values, summaries) = match self {
            Self::NoPath => return,
            Self::Invalid => return out.fill(F::of(f64::NAN)),
            Self::Paths { columns, values, softmax } => (columns, values, softmax),
        };
        let row = &values[frame * columns.padded_len()..][..columns.len()];
        let scores = if summaries.is_some() || columns.has_wildcard() { scores() } else { &[] };
        let classes = columns.classes().iter().map(|&class| class as usize).zip(row);
        if let Some(summaries) = summaries {
            softmax(scores, summaries[frame], weight.wide(), out);
            classes.for_each(|(class, &posterior)| out[class] -= weight * posterior);
        } else {
            // Reading a fresh page before writing it would fault twice.
            classes.for_each(|(class, &posterior)| out[class] = F::default() - weight * posterior);
        }
        if let Some(&posterior) = row.last().filter(|_| columns.has_wildcard()) {
            let better =
                |best: usize, class: usize| if scores[class] > scores[best] { class } else { best };
            out[(0..scores.len()).fold(0, better)] -= weight * posterior;
        }
    }
}
