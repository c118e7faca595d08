//! The transducer losses of a slice of logits, on the CPU.

use super::batch::{Batch, Boundary};
use super::check::{CheckJob, IntegerTensor};
use super::cpu::arcs::Gradients;
use super::cpu::recursion;
use super::cpu::tdt::Tdt;
use super::durations::Durations;
use super::grids::{Arcs, Grids, RnntType};
use super::joiners::{Joiner, Normalization, Rows};
use crate::memory::zeroed;
use crate::score::queue::Queue;
use crate::simd::float::Float;
use crate::{Result, ScoreError, TokenIds};

/// The options of [`rnnt_loss`] and [`tdt_loss`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct RnntOptions {
    logits: bool,
    gradient: bool,
    clamp: f64,
    fastemit: f64,
}

impl Default for RnntOptions {
    fn default() -> Self {
        Self { logits: true, gradient: true, clamp: 0.0, fastemit: 0.0 }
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
        Self { clamp: limit, ..self }
    }

    /// FastEmit (arXiv 2010.11148), as NeMo has it: the loss, and the gradient through each token's
    /// probability, are multiplied by 1 + `lambda`.
    pub fn fastemit(self, lambda: f64) -> Self {
        Self { fastemit: lambda, ..self }
    }
}

/// The result of [`rnnt_loss`] and [`tdt_loss`].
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
    loss(logits, shape, targets, frames, None, options)
}

/// The exact loss of a token-and-duration transducer (TDT), as [`rnnt_loss`] is that of RNN-T.
///
/// The logits of the `durations` come last in each row, and always get a log-softmax. `sigma` is
/// subtracted from the log-probability of each token and blank, which favours long durations.
///
/// # Errors
/// Fails as [`rnnt_loss`] does.
pub fn tdt_loss<F: Float>(
    logits: &[F],
    shape: [usize; 4],
    targets: &TokenIds,
    frames: &[usize],
    durations: &Durations,
    sigma: f64,
    options: RnntOptions,
) -> Result<RnntLoss<F>> {
    loss(logits, shape, targets, frames, Some(Tdt { durations, sigma }), options)
}

fn loss<F: Float>(
    logits: &[F],
    shape: [usize; 4],
    targets: &TokenIds,
    frames: &[usize],
    tdt: Option<Tdt<'_>>,
    options: RnntOptions,
) -> Result<RnntLoss<F>> {
    let [utterances, padded_frames, width, stride] = shape;
    let durations = tdt.map_or(0, |tdt| tdt.durations.frames().len());
    let classes = stride.saturating_sub(durations);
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
    let rows = Rows { len: logits.len() / stride, stride, gradient_stride: stride, nodes: &[][..] };
    let (mut scores, mut summaries) =
        (grids.filled(F::default()), vec![Default::default(); rows.len]);
    joiner.summarize(checked, (rows, logits), &mut summaries)?;
    joiner.write_scores(checked, &summaries, scores.as_mut());

    let mut posteriors = options.gradient.then(|| grids.filled(F::default()));
    let (wanted, mut of_durations) =
        (posteriors.as_mut().map(Arcs::as_mut), zeroed(rows.len * durations));
    let totals = match tdt {
        None => recursion::run(checked, scores.as_ref(), wanted)?,
        Some(tdt) => {
            let own: Vec<F> =
                logits.chunks(stride).flat_map(|row| &row[classes..]).copied().collect();
            tdt.run(checked, (scores.as_ref(), &own), wanted.zip(Some(&mut of_durations[..])))?
        }
    };
    let RnntOptions { clamp, fastemit, .. } = options;
    let write_gradient = |posteriors: Arcs<Vec<F>>| -> Result<_> {
        let (mut gradient, weights) = (zeroed(logits.len()), &vec![-1.0; utterances]);
        let of_arcs = Gradients { targets: checked, arcs: posteriors.as_ref(), weights, fastemit };
        joiner.write_gradient((rows, logits), &summaries, of_arcs, clamp, &mut gradient)?;
        for (row, own) in gradient.chunks_mut(stride).zip(of_durations.chunks(durations.max(1))) {
            row[classes..].copy_from_slice(own);
        }
        Ok(gradient)
    };
    let values = totals.iter().map(|total| 0.0 - (1.0 + fastemit) * total).collect();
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
