//! The transducer (RNN-T) loss.
//!
//! It takes three steps, which the k2 layer also calls apart. `joiner` turns the logits of each node
//! of the T × U grid into the scores of its two arcs, `recursion` runs the forward-backward algorithm
//! over the grid, and `joiner` then turns the arcs' posteriors into the gradient of the logits.

pub(super) mod grids;
pub(super) mod joiner;
pub(super) mod recursion;

use super::{Float, ScoreError};
use crate::memory::zeroed;
use crate::{Result, TokenIds};
use grids::{Arcs, Grids};
use joiner::{Joiner, Nodes, Normalization};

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
    let grids = Grids::new(utterances, width - 1, padded_frames, true);
    let end = |(target, &frames): (&[_], &usize)| [0, 0, target.len() as i64, frames as i64];
    let boundaries: Vec<_> = targets.iter().zip(frames).map(end).collect();
    let padded = |target: &[u32]| {
        (0..width - 1).map(|at| target.get(at).map_or(0, |&id| id.into())).collect::<Vec<_>>()
    };
    let symbols: Vec<i64> = targets.iter().flat_map(padded).collect();
    let normalization = if options.logits { Normalization::Softmax } else { Normalization::None };
    let joiner = Joiner { grids, width, classes, blank: targets.blank() as usize, normalization };
    let nodes = Nodes { joiner, boundaries: &boundaries, symbols: &symbols, ranges: None };
    nodes.check(false)?;

    let mut scores = grids.filled(F::of(f64::NEG_INFINITY));
    let mut summaries = vec![[F::default(); 2]; joiner.rows()];
    nodes.score(logits, scores.as_mut(), &mut summaries)?;
    let mut posteriors = options.gradient.then(|| grids.filled(F::default()));
    let totals =
        recursion::run(grids, &boundaries, scores.as_ref(), posteriors.as_mut().map(Arcs::as_mut))?;
    let write_gradient = |posteriors: Arcs<Vec<F>>| {
        let (mut gradient, weights) = (zeroed(logits.len()), vec![F::of(-1.0); utterances]);
        let clamp = options.clamp.unwrap_or(0.0);
        nodes
            .write_gradient(logits, &summaries, posteriors.as_ref(), &weights, clamp, &mut gradient)
            .map(|()| gradient)
    };
    let values = totals.iter().map(|total| 0.0 - total).collect();
    Ok(RnntLoss { values, gradient: posteriors.map(write_gradient).transpose()? })
}
