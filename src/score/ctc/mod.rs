//! The exact loss of a graph and its gradient, by the forward-backward algorithm.

mod cpu;
mod criterion;
mod cuda;
mod posteriors;
mod run;
mod transitions;
mod unchecked;

pub use criterion::{Criterion, Reduction};
pub use cuda::CudaStep;
pub use posteriors::{ArcCounts, arc_counts, posteriors};
pub use unchecked::Integers;

use std::fmt;

use super::trellis::emissions::{Layout, Shape};
use super::{Emissions, ScoreError};
use crate::memory::zeroed;
use crate::simd::float::Float;
use crate::{FsaVec, Result};
use cpu::{Contents, Gradient, Posteriors};

/// The options of [`loss`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct LossOptions {
    logits: bool,
    gradient: bool,
}

impl Default for LossOptions {
    fn default() -> Self {
        Self { logits: false, gradient: true }
    }
}

impl LossOptions {
    /// Applies a log-softmax to each frame first, fused with the loss, which is much cheaper than a
    /// separate one.
    pub fn logits(self, logits: bool) -> Self {
        Self { logits, ..self }
    }

    /// Turning the gradient off saves the backward pass and its memory.
    pub fn gradient(self, gradient: bool) -> Self {
        Self { gradient, ..self }
    }
}

/// The losses of a batch, with what their gradient needs: the posterior of each class that a graph
/// reads, at each frame. That is usually far smaller than the gradient.
pub struct Loss<F> {
    values: Vec<f64>,
    shape: Shape,
    /// The frames that were scored, which a [`Criterion`] may have cut.
    lengths: Vec<usize>,
    /// If the losses were reduced to one value, what each was divided by.
    divisors: Option<Vec<f64>>,
    state: State<F>,
}

impl<F> fmt::Debug for Loss<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loss").field("values", &self.values).finish_non_exhaustive()
    }
}

enum State<F> {
    NoGradient,
    Cpu(Vec<Posteriors<F>>),
    Cuda(Box<cuda::Uploaded<F>>),
}

/// The CTC loss on any graph, by forward-backward: minus the log of the total probability of all
/// paths that read each utterance's frames.
///
/// There is a graph for each utterance, or one for all, and the work is done on the device of the
/// graphs. No path is pruned. A path's score is the sum of its arcs' scores, its final score, and
/// the score of the class that it reads at each frame; for [`WILDCARD`](crate::WILDCARD) that is
/// the frame's largest. Arcs that read [`EPSILON`](crate::EPSILON) take no frame, and must not form
/// a cycle.
///
/// An utterance with no path has the loss +∞ and a zero gradient. One with NaN or +∞ in a class
/// that its graph reads has NaN for both. Neither affects the others. On one device and instruction
/// set, results are bit-identical on every run and at any thread count.
///
/// ```
/// use ctcgraph::{Device, Emissions, LossOptions, TokenIds, Topology, ctc_graphs, loss};
///
/// let graphs = ctc_graphs(&TokenIds::from_lists(&[[1]], 0)?, Topology::Standard, Device::Cpu)?;
/// let scores = [0.5_f32.ln(); 2];
/// let emissions = Emissions::new(&scores, [1, 1, 2])?;
/// let loss = loss(&graphs, &emissions, LossOptions::default())?;
/// assert!((loss.values()[0] - 2_f64.ln()).abs() < 1e-6);
/// assert_eq!(loss.gradient(&emissions)?, [0.0, -1.0]);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
///
/// # Errors
/// Fails if there is neither one graph nor one for each utterance, or if a graph reads a class that
/// the scores lack or has an ε cycle. Also fails if `CTCGRAPH_SIMD` names an instruction set that
/// the machine lacks or, on a GPU, if the batch is too large or the driver reports an error.
pub fn loss<F: Float>(
    graphs: &FsaVec,
    emissions: &Emissions<'_, F>,
    options: LossOptions,
) -> Result<Loss<F>> {
    Criterion::of_graphs(graphs).options(options).loss(emissions)
}

impl<F: Float> Loss<F> {
    /// The loss of each utterance, or the one value of a [`Reduction`].
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The gradient of the summed loss with respect to `emissions`, which must be those that were
    /// scored. It is dense, of their [shape](Emissions::shape), and zero in the padding.
    ///
    /// # Errors
    /// Fails if the loss was computed without a gradient, if `emissions` differ in shape or lengths
    /// from those that were scored, or if the GPU reports an error.
    pub fn gradient(&self, emissions: &Emissions<'_, F>) -> Result<Vec<F>> {
        self.weighted_gradient(emissions, &vec![F::of(1.0); self.values.len()], Layout::BatchFirst)
    }

    /// The gradient of the sum of each loss times its weight.
    ///
    /// # Errors
    /// Fails as [`gradient`](Self::gradient) does, or if there is not one weight for each of the
    /// [`values`](Self::values).
    pub fn weighted_gradient(
        &self,
        emissions: &Emissions<'_, F>,
        weights: &[F],
        layout: Layout,
    ) -> Result<Vec<F>> {
        let (emissions, weights) = &self.per_utterance(emissions, weights)?;
        match &self.state {
            State::NoGradient => Err(ScoreError::NoGradient.into()),
            State::Cpu(posteriors) => {
                let mut out = zeroed(self.shape.size());
                Gradient { posteriors, emissions, weights, layout }
                    .write(&mut out, Contents::Zeros)?;
                Ok(out)
            }
            State::Cuda(uploaded) => uploaded.gradient(weights, layout),
        }
    }

    /// Writes the [weighted gradient](Self::weighted_gradient) over all of `out`, which must have
    /// its length. Reusing one buffer across steps avoids the page faults of a new vector.
    ///
    /// # Errors
    /// Fails as [`weighted_gradient`](Self::weighted_gradient) does, or if `out` has the wrong
    /// length.
    pub fn write_gradient(
        &self,
        emissions: &Emissions<'_, F>,
        weights: &[F],
        layout: Layout,
        out: &mut [F],
    ) -> Result<()> {
        if out.len() != emissions.shape.size() {
            return Err(ScoreError::Shape { len: out.len(), shape: emissions.shape() }.into());
        }
        if let State::Cpu(posteriors) = &self.state {
            let (emissions, weights) = &self.per_utterance(emissions, weights)?;
            return Gradient { posteriors, emissions, weights, layout }
                .write(out, Contents::Anything);
        }
        out.copy_from_slice(&self.weighted_gradient(emissions, weights, layout)?);
        Ok(())
    }

    /// The frames that were scored, and the weight of each utterance before any reduction.
    fn per_utterance<'a>(
        &self,
        emissions: &Emissions<'a, F>,
        weights: &[F],
    ) -> Result<(Emissions<'a, F>, Vec<F>)> {
        if emissions.shape != self.shape {
            return Err(ScoreError::OtherScores.into());
        }
        let (found, utterances) = (weights.len(), self.values.len());
        if found != utterances {
            return Err(ScoreError::Count { what: "weights", found, utterances }.into());
        }
        let weights = match &self.divisors {
            Some(divisors) => divisors.iter().map(|by| F::of(weights[0].wide() / by)).collect(),
            None => weights.to_vec(),
        };
        Ok((emissions.clone().with_lengths(&self.lengths)?, weights))
    }
}
