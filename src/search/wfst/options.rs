//! The options of the beam search over a graph.

use crate::NgramLm;
use crate::search::error::DecodeError;
use crate::search::lattice::{Recorder, Rescoring};

use crate::search::error::check_pruning;

const BEAM: f32 = 20.0;
const MIN_ACTIVE: usize = 30;
const MAX_ACTIVE: usize = 10_000;
const LATTICE_BEAM: f32 = 8.0;
const MAX_LATTICE_ARCS: usize = 10_000_000;

/// The options of [`decode`](super::decode), named as on the command line.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct DecodeOptions {
    /// Prune paths whose score is this far below the best [default: 20, or 8 with --lm]
    #[cfg_attr(feature = "cli", arg(long, value_name = "COST"))]
    #[cfg_attr(feature = "cli", arg(allow_negative_numbers = true, value_parser = parse(Self::beam)))]
    beam: Option<f32>,

    /// Widen the beam to keep at least this many states of a graph active [default: 30]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    min_active: Option<usize>,

    /// Narrow the beam to keep at most this many states active; it overrides --min-active [default:
    /// 10000, or 100 with --lm]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = parse(Self::max_active)))]
    max_active: Option<usize>,

    /// Add to --json a list of this many distinct texts, with their acoustic and language scores
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = parse(Self::nbest)))]
    pub(super) nbest: Option<usize>,

    /// Keep in a lattice the paths whose score is within this of the best [default: 8]
    #[cfg_attr(feature = "cli", arg(long, value_name = "COST", help_heading = "Lattices"))]
    #[cfg_attr(feature = "cli", arg(allow_negative_numbers = true, value_parser = parse(Self::lattice_beam)))]
    lattice_beam: Option<f32>,

    /// Narrow the beam of a lattice that would have more arcs than this [default: 10000000]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Lattices"))]
    max_lattice_arcs: Option<usize>,

    #[cfg_attr(feature = "cli", arg(skip))]
    pub(super) rescoring: Option<Rescoring>,

    #[cfg_attr(feature = "cli", arg(skip))]
    pub(super) prefer_complete: bool,

    #[cfg_attr(feature = "cli", arg(skip))]
    pub(crate) logits: Option<bool>,
}

impl DecodeOptions {
    /// Prunes paths whose score is this far below the best: 20 by default. With infinity, and no
    /// limit on the active states, the search is exact.
    pub fn beam(self, beam: f32) -> Self {
        Self { beam: Some(beam), ..self }
    }

    /// Widens the beam to keep at least this many states active: 30 by default.
    pub fn min_active(self, min_active: usize) -> Self {
        Self { min_active: Some(min_active), ..self }
    }

    /// Histogram pruning, which narrows the beam to keep at most this many states active: 10,000 by
    /// default. It overrides the minimum.
    pub fn max_active(self, max_active: usize) -> Self {
        Self { max_active: Some(max_active), ..self }
    }

    /// Returns a path that ends in a final state if there is any at the last frame, as k2 does. By
    /// default, such a path outside the beam loses to the best partial path.
    pub fn prefer_complete(self, prefer_complete: bool) -> Self {
        Self { prefer_complete, ..self }
    }

    /// Applies a log-softmax to each frame first or, with `false`, takes the scores as they are. By
    /// default, logits and probabilities are [recognized](crate::search::model_output::ModelOutput).
    pub fn logits(self, logits: impl Into<Option<bool>>) -> Self {
        Self { logits: logits.into(), ..self }
    }

    /// Lists up to `n` distinct word sequences in [`Hypothesis::nbest`](crate::search::hypothesis::Hypothesis::nbest).
    pub fn nbest(self, n: usize) -> Self {
        Self { nbest: Some(n), ..self }
    }

    /// Keeps in the lattice each arc whose best path is within this of the best of all: 8 by default.
    ///
    /// [`decode`](super::decode) makes a lattice, and so gives confidences, if this,
    /// [`nbest`](Self::nbest) or [`rescore`](Self::rescore) is set.
    pub fn lattice_beam(self, beam: f32) -> Self {
        Self { lattice_beam: Some(beam), ..self }
    }

    /// Narrows the beam of a lattice that would have more arcs than this, 10 million by default, and
    /// gives it a [warning](crate::search::lattice::Lattice::warnings). The best path always stays.
    pub fn max_lattice_arcs(self, max_arcs: usize) -> Self {
        Self { max_lattice_arcs: Some(max_arcs), ..self }
    }

    /// Applies [`Lattice::rescore`](crate::search::lattice::Lattice::rescore) to each lattice, before anything is
    /// taken from it.
    pub fn rescore(self, lm: &NgramLm, lm_scale: Option<f32>) -> Self {
        Self { rescoring: Some(Rescoring { lm: lm.clone(), lm_scale }), ..self }
    }

    /// Makes sure that the search generates a lattice.
    pub(crate) fn with_lattice(self) -> Self {
        Self { lattice_beam: self.lattice_beam.or(Some(LATTICE_BEAM)), ..self }
    }

    /// Whether the search makes a lattice, and so gives confidences.
    #[doc(hidden)]
    pub fn makes_lattice(&self) -> bool {
        self.lattice_beam.is_some() || self.nbest.is_some() || self.rescoring.is_some()
    }

    pub(super) fn recorder(&self) -> Option<Recorder> {
        let (beam, max_arcs) = self.lattice_limits();
        self.makes_lattice().then(|| Recorder::new(beam, max_arcs))
    }

    /// The beam of a lattice, and its most arcs.
    pub(crate) fn lattice_limits(&self) -> (f32, usize) {
        (
            self.lattice_beam.unwrap_or(LATTICE_BEAM),
            self.max_lattice_arcs.unwrap_or(MAX_LATTICE_ARCS),
        )
    }

    pub(crate) fn beam_width(&self) -> f32 {
        self.beam.unwrap_or(BEAM)
    }

    /// How many states stay active, if `within_beam` are within the beam.
    pub(crate) fn clamp_active(&self, within_beam: usize) -> usize {
        within_beam
            .max(self.min_active.unwrap_or(MIN_ACTIVE))
            .min(self.max_active.unwrap_or(MAX_ACTIVE))
    }

    /// The beam, the `max_active` and the `nbest` that have been set, which the search with an n-gram
    /// model takes too.
    pub(crate) fn pruning(&self) -> (Option<f32>, Option<usize>, Option<usize>) {
        (self.beam, self.max_active, self.nbest)
    }

    pub(crate) fn check(&self) -> Result<(), DecodeError> {
        check_pruning(self.beam_width(), self.max_active.unwrap_or(MAX_ACTIVE))?;
        let bad = |name, value, rule| Err(DecodeError::BadOption { name, value, rule });
        match *self {
            Self { nbest: Some(0), .. } => bad("nbest", 0.0, "at least 1"),
            Self { lattice_beam: Some(beam), .. } if beam.is_nan() || beam < 0.0 => {
                bad("the lattice beam", beam, "at least 0")
            }
            _ => Ok(()),
        }
    }

    /// Also checks that the lattices of `decoder` can be rescored, if they are to be.
    pub(crate) fn check_for(
        &self,
        decoder: &crate::search::decoder::Decoder,
    ) -> Result<(), DecodeError> {
        self.check()?;
        self.rescoring.iter().try_for_each(|rescoring| rescoring.check(decoder).map(drop))
    }
}

/// Reads the value of the option that `set` sets, so that a bad one is a usage error.
#[cfg(feature = "cli")]
fn parse<T>(set: fn(DecodeOptions, T) -> DecodeOptions) -> impl clap::builder::TypedValueParser
where
    T: std::str::FromStr<Err: std::error::Error + Send + Sync> + Copy + Send + Sync + 'static,
{
    use clap::builder::TypedValueParser;
    str::parse::<T>
        .try_map(move |value| set(DecodeOptions::default(), value).check().map(|()| value))
}
