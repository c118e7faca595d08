//! The transducer (RNN-T) loss.
//!
//! `check` copies the caller's integers into a `batch`, which the other steps trust. `joiner` turns
//! the logits of each node of the T × U grid into the scores of its two arcs, `recursion` runs the
//! forward-backward algorithm over the grid, and `joiner` then turns the arcs' posteriors into the
//! gradient of the logits. k2's pruned loss first takes `simple` in place of `joiner`, and `pruning`
//! picks the nodes that the real joiner then scores. Each step runs its file of `cpu/` or of `cuda/`.

pub(super) mod batch;
pub(super) mod check;
mod cpu;
pub(super) mod grids;
pub(super) mod joiner;
mod joiners;
pub(super) mod pruning;
pub(super) mod recursion;
pub(super) mod simple;

pub use joiners::{Joiner, Normalization, SimpleJoiner};

use super::ScoreError;
use super::queue::Queue;
use crate::memory::zeroed;
use crate::simd::float::Float;
use crate::{Result, TokenIds};
use batch::{Batch, Boundary};
use check::{CheckJob, IntegerTensor};
use cpu::arcs::Gradients;
use grids::{Arcs, Grids, RnntType};

/// The options of [`rnnt_loss`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RnntOptions {
    logits: bool,
    gradient: bool,
    clamp: Option<f64>,
}

impl Default for RnntOptions {
    fn default() -> Self {
        Self { logits: true, gradient: true, clamp: None }
    }
}

impl RnntOptions {
    /// Whether a log-softmax is applied first, as it is by default.
    pub fn logits(self, logits: bool) -> Self {
        Self { logits, ..self }
    }

    /// Whether the gradient is computed, as it is by default.
    pub fn gradient(self, gradient: bool) -> Self {
        Self { gradient, ..self }
    }

    /// Clamps each element of the gradient to ±`limit`, if that is above 0.
    pub fn clamp(self, limit: f64) -> Self {
        Self { clamp: Some(limit), ..self }
    }
}

/// The result of [`rnnt_loss`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RnntLoss<F> {
    /// The loss of each utterance. It is +∞ if there is no path, and NaN if a score that counts is
    /// NaN or +∞.
    pub values: Vec<f64>,
    /// The gradient of their sum, laid out as the logits. It is 0 for padding, and for an utterance
    /// with no path.
    pub gradient: Option<Vec<F>>,
}

/// The exact transducer (RNN-T) loss, on the CPU's threads.
///
/// `logits` has the `shape` of utterances, frames, one more than the longest target, and classes.
/// Each utterance has its number of `frames`, and the rest is padding.
///
/// ```
/// use ctcgraph::{RnntOptions, TokenIds, rnnt_loss};
///
/// // The token comes before the first or the second blank, and each of the 3 steps has probability ½.
/// let targets = TokenIds::from_lists(&[[1]], 0)?;
/// let loss = rnnt_loss(&[0.0_f32; 8], [1, 2, 2, 2], &targets, &[2], RnntOptions::default())?;
/// assert!((loss.values[0] - 4_f64.ln()).abs() < 1e-6);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
///
/// # Errors
/// Fails if the shape does not fit the logits, the targets or the frames, or if a token or the blank
/// is not among the classes.
pub fn rnnt_loss<F: Float>(
    logits: &[F],
    shape: [usize; 4],
    targets: &TokenIds,
    frames: &[usize],
    options: RnntOptions,
) -> Result<RnntLoss<F>> {
    let [utterances, padded_frames, width, classes] = shape;
    if shape.iter().try_fold(1_usize, |len, &axis| len.checked_mul(axis)) != Some(logits.len())
        || width == 0
    {
        return Err(ScoreError::JoinerShape { len: logits.len(), shape }.into());
    }
    for (what, found) in [("targets", targets.len()), ("lengths", frames.len())] {
        if found != utterances {
            return Err(ScoreError::Count { what, found, utterances }.into());
        }
    }
    let blank = targets.blank() as usize;
    if blank >= classes {
        return Err(ScoreError::BlankOutOfRange { blank, classes }.into());
    }
    let grids = Grids::new([utterances, width - 1, padded_frames], RnntType::Regular, 0.0);
    let words = size_of::<Boundary>() / size_of::<u64>() + (width + padded_frames) / 2;
    let mut memory = vec![0_u64; utterances * words];
    let batch = Batch { grids, address: memory.as_mut_ptr().expose_provenance() as u64 };
    // SAFETY: the memory holds the batch, and lives to the end of this function.
    let checked = unsafe { check(batch, targets, frames, classes).map(|()| batch.targets()) }?;

    let normalization = if options.logits { Normalization::Softmax } else { Normalization::None };
    let joiner = Joiner { width, classes, blank, normalization };
    let mut scores = grids.filled(F::default());
    let mut summaries = vec![Default::default(); logits.len() / classes];
    joiner.score(checked, logits, &mut summaries, scores.as_mut())?;
    let mut posteriors = options.gradient.then(|| grids.filled(F::default()));
    let totals =
        cpu::recursion::run(checked, scores.as_ref(), posteriors.as_mut().map(Arcs::as_mut))?;
    let write_gradient = |posteriors: Arcs<Vec<F>>| {
        let (mut gradient, weights) = (zeroed(logits.len()), vec![-1.0; utterances]);
        let of_arcs = Gradients { targets: checked, arcs: posteriors.as_ref(), weights: &weights };
        let clamp = options.clamp.unwrap_or(0.0);
        joiner.write_gradient(logits, &summaries, of_arcs, clamp, &mut gradient).map(|()| gradient)
    };
    let values = totals.iter().map(|total| 0.0 - total).collect();
    Ok(RnntLoss { values, gradient: posteriors.map(write_gradient).transpose()? })
}

/// # Safety
/// The address of `batch` must be that of enough host memory.
unsafe fn check(batch: Batch, targets: &TokenIds, frames: &[usize], classes: usize) -> Result<()> {
    // Each row has the number of symbols, that of frames, and the padded symbols.
    let width = 2 + batch.grids.symbols;
    let row = |(target, &frames): (&[u32], &usize)| {
        let symbols = target.iter().map(|&id| id.into()).chain(std::iter::repeat(0));
        [target.len() as i64, frames as i64]
            .into_iter()
            .chain(symbols)
            .take(width)
            .collect::<Vec<_>>()
    };
    let rows: Vec<i64> = targets.iter().zip(frames).flat_map(row).collect();
    let address = rows.as_ptr().expose_provenance() as u64;
    let rows = IntegerTensor { address, strides: [width, 1, 0], is_wide: 1 };
    let job = CheckJob {
        batch,
        corners: [Default::default(), Default::default(), rows.column(0), rows.column(1)],
        symbols: rows.column(2),
        ranges: Default::default(),
        width: 0,
        classes,
        forbidden_symbol: targets.blank().into(),
        keeps_whole_grids: 0,
    };
    // SAFETY: the rows have an entry for each utterance and symbol.
    unsafe { job.run(Queue::CPU).and_then(|()| job.verdict(Queue::CPU)).map(drop) }
}
