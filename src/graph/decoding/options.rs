//! The topology and the weights of a decoding graph.

use crate::{GrammarError, Result, Topology};

/// The options of [`hlg`](crate::hlg), named as on the command line.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct HlgOptions {
    /// The CTC topology
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub(crate) topology: Topology,

    /// The factor on the language model's scores
    #[cfg_attr(feature = "cli", arg(long, value_name = "SCALE", default_value_t = 1.0))]
    #[cfg_attr(feature = "cli", arg(allow_negative_numbers = true, value_parser = parse(Self::lm_scale)))]
    pub(super) lm_scale: f32,

    /// The word insertion penalty; a negative one favours more words
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "COST", default_value_t, allow_negative_numbers = true)
    )]
    #[cfg_attr(feature = "cli", arg(value_parser = parse(Self::word_penalty)))]
    pub(super) word_penalty: f32,
}

impl Default for HlgOptions {
    fn default() -> Self {
        Self { topology: Topology::default(), lm_scale: 1.0, word_penalty: 0.0 }
    }
}

impl HlgOptions {
    /// Sets the topology.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Multiplies the grammar's scores. Those of pronunciations and silence stay as they are.
    pub fn lm_scale(self, lm_scale: f32) -> Self {
        Self { lm_scale, ..self }
    }

    /// Subtracts this from a path's score for each word.
    pub fn word_penalty(self, word_penalty: f32) -> Self {
        Self { word_penalty, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), GrammarError> {
        if !(0.0..f32::INFINITY).contains(&self.lm_scale) {
            return Err(GrammarError::BadScale(self.lm_scale));
        }
        if !self.word_penalty.is_finite() {
            return Err(GrammarError::BadPenalty(self.word_penalty));
        }
        Ok(())
    }
}

/// Reads the value of the option that `set` sets, so that a bad one is a usage error.
#[cfg(feature = "cli")]
pub(super) fn parse(
    set: fn(HlgOptions, f32) -> HlgOptions,
) -> impl clap::builder::TypedValueParser {
    use clap::builder::TypedValueParser;
    str::parse::<f32>
        .try_map(move |value| set(HlgOptions::default(), value).check().map(|()| value))
}
