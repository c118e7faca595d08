/// How the scores of alternative paths combine. Along one path, scores always add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Semiring {
    /// The best path counts, as in the Viterbi algorithm
    Tropical,
    /// Probabilities add up, as in the forward algorithm
    Log,
}

/// The score of no path.
pub(super) const ZERO: f64 = f64::NEG_INFINITY;

impl Semiring {
    /// The score of two alternatives together. NaN in either gives NaN.
    #[inline]
    #[doc(hidden)]
    pub fn plus(self, a: f64, b: f64) -> f64 {
        let (high, low) = if a > b || a.is_nan() { (a, b) } else { (b, a) };
        match self {
            Self::Log if low != ZERO => high + (low - high).exp().ln_1p(),
            _ => high,
        }
    }

    pub(crate) fn sum(self, scores: impl IntoIterator<Item = f64>) -> f64 {
        scores.into_iter().fold(ZERO, |sum, score| self.plus(sum, score))
    }
}
