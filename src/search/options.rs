//! The pruning options of the beam search.

use super::DecodeError;

const BEAM: f32 = 20.0;
const MIN_ACTIVE: usize = 30;
const MAX_ACTIVE: usize = 10_000;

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

    #[cfg_attr(feature = "cli", arg(skip))]
    pub(super) prefer_complete: bool,

    #[cfg_attr(feature = "cli", arg(skip))]
    pub(crate) logits: bool,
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

    /// Applies a log-softmax to each frame first. That changes the score of the best path, and not the path.
    pub fn logits(self, logits: bool) -> Self {
        Self { logits, ..self }
    }

    pub(super) fn beam_width(&self) -> f32 {
        self.beam.unwrap_or(BEAM)
    }

    /// How many states stay active, if `within_beam` are within the beam.
    pub(super) fn clamp_active(&self, within_beam: usize) -> usize {
        within_beam
            .max(self.min_active.unwrap_or(MIN_ACTIVE))
            .min(self.max_active.unwrap_or(MAX_ACTIVE))
    }

    /// `options` with the beam and the `max_active` that have been set here.
    #[cfg(feature = "cli")]
    pub(crate) fn pruning_of(&self, options: super::LmOptions) -> super::LmOptions {
        let options = self.beam.into_iter().fold(options, super::LmOptions::beam);
        self.max_active.into_iter().fold(options, super::LmOptions::max_active)
    }

    pub(crate) fn check(&self) -> Result<(), DecodeError> {
        match (self.beam_width() > 0.0, self.max_active) {
            (false, _) => Err(DecodeError::BadBeam(self.beam_width())),
            (_, Some(0)) => Err(DecodeError::NoActiveStates),
            _ => Ok(()),
        }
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
