//! The loss with the options that a training framework needs.

use super::LossOptions;
use super::unchecked::{Integers, UncheckedTargets};
use crate::score::trellis::emissions::Shape;
use crate::{FsaVec, Label, Result, TokenIds};

/// How the losses of a batch are combined, as in PyTorch's `ctc_loss`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Reduction {
    /// A loss for each utterance
    #[default]
    None,
    /// Their sum
    Sum,
    /// Their mean, after the loss of a token chain is divided by its number of tokens
    Mean,
}

/// A [`loss`](crate::loss) with what a training step adds to it: a reduction, targets that need no
/// graphs, and input that the host does not check.
///
/// Invalid unchecked input gives its utterance a NaN loss and a NaN gradient in its frames, instead
/// of an error. So the host never has to synchronize with a GPU.
///
/// ```
/// use ctcgraph::{Criterion, Emissions};
///
/// let scores = [0.5_f32.ln(); 4];
/// let emissions = Emissions::new(&scores, [2, 1, 2])?;
/// let (ids, lengths) = ([1, 7], [1, 1]); // There is no class 7.
/// let criterion = Criterion::of_unchecked_targets(ids[..].into(), None, lengths[..].into(), 0);
/// let loss = criterion.loss(&emissions)?;
/// assert!((loss.values()[0] - 2_f64.ln()).abs() < 1e-6 && loss.values()[1].is_nan());
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Criterion<'a> {
    pub(super) supervision: Supervision<'a>,
    pub(super) lengths: Option<Integers<'a>>,
    pub(super) options: LossOptions,
    pub(super) reduction: Reduction,
    pub(super) zero_infinity: bool,
    pub(super) validate: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Supervision<'a> {
    Graphs(&'a FsaVec),
    Targets(&'a TokenIds),
    Unchecked(UncheckedTargets<'a>),
}

impl<'a> Criterion<'a> {
    fn new(supervision: Supervision<'a>) -> Self {
        let (options, reduction) = Default::default();
        Self {
            supervision,
            lengths: None,
            options,
            reduction,
            zero_infinity: false,
            validate: true,
        }
    }

    /// The loss of a graph for each utterance, or of one for all.
    pub fn of_graphs(graphs: &'a FsaVec) -> Self {
        Self::new(Supervision::Graphs(graphs))
    }

    /// The standard CTC loss of a target for each utterance.
    pub fn of_targets(targets: &'a TokenIds) -> Self {
        Self::new(Supervision::Targets(targets))
    }

    /// As [`of_targets`](Self::of_targets), for `ids` that are padded to rows of `width`, or else
    /// concatenated. A target is invalid if its length is negative or overruns the ids, or if it
    /// holds the blank or an id that is not a class. With concatenated ids, a wrong length also
    /// corrupts the targets after it.
    pub fn of_unchecked_targets(
        ids: Integers<'a>,
        width: Option<usize>,
        lengths: Integers<'a>,
        blank: Label,
    ) -> Self {
        Self::new(Supervision::Unchecked(UncheckedTargets { ids, width, lengths, blank }))
    }

    /// The frames of each utterance, for scores that have no lengths of their own. A length is
    /// invalid if it is negative or exceeds the number of frames.
    pub fn unchecked_lengths(self, lengths: Integers<'a>) -> Self {
        Self { lengths: Some(lengths), ..self }
    }

    /// With `false`, an out-of-range label or an ε cycle gives a NaN loss instead of an error.
    pub fn validate(self, validate: bool) -> Self {
        Self { validate, ..self }
    }

    /// Says whether the scores are logits, and whether a gradient will be asked for.
    pub fn options(self, options: LossOptions) -> Self {
        Self { options, ..self }
    }

    /// With any but [`Reduction::None`] there is one loss, and its gradient takes one weight.
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }

    /// Counts an utterance with no path as 0, in place of +∞.
    pub fn zero_infinity(self, zero_infinity: bool) -> Self {
        Self { zero_infinity, ..self }
    }

    /// What a reduction divides the loss of each utterance by.
    pub(super) fn divisors(
        &self,
        targets: Option<&TokenIds>,
        utterances: usize,
    ) -> Option<Vec<f64>> {
        let tokens = |utterance: usize| targets.map_or(1, |all| all[utterance % all.len()].len());
        let divisor = |utterance| match self.reduction {
            Reduction::Mean => (tokens(utterance).max(1) * utterances) as f64,
            _ => 1.0,
        };
        (self.reduction != Reduction::None).then(|| (0..utterances).map(divisor).collect())
    }

    pub(super) fn validates(&self) -> bool {
        self.validate && !matches!(self.supervision, Supervision::Unchecked(_))
    }

    pub(super) fn check_counts(&self, shape: &Shape) -> Result<()> {
        if let Some(lengths) = self.lengths {
            shape.check_count("lengths", lengths.len())?;
        }
        match self.supervision {
            Supervision::Graphs(graphs) => Ok(shape.check_graphs(graphs.len())?),
            Supervision::Targets(targets) => Ok(shape.check_count("targets", targets.len())?),
            Supervision::Unchecked(targets) => targets.check_shape(shape),
        }
    }
}
