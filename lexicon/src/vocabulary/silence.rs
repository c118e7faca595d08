use crate::{ErrorKind, Label, Result};

/// Optional silence: a token that may occur at the start of an utterance and after each word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Silence {
    token: Label,
    probability: f64,
}

impl Silence {
    /// The default silence probability of icefall and Kaldi.
    #[doc(hidden)]
    pub const DEFAULT_PROBABILITY: f64 = 0.5;

    /// Makes `token` the optional silence.
    ///
    /// # Errors
    /// Fails unless `probability` is strictly between 0 and 1.
    pub fn new(token: Label, probability: f64) -> Result<Self> {
        match probability > 0.0 && probability < 1.0 {
            true => Ok(Self { token, probability }),
            false => Err(ErrorKind::BadSilenceProbability(probability).into()),
        }
    }

    /// The silence whose arc in L has `score`.
    #[doc(hidden)]
    pub fn with_score(token: Label, score: f32) -> Result<Self> {
        // Rounding to six digits undoes the `f32` error of the score, so that 0.5 stays exactly 0.5.
        let probability = f64::from(score).exp();
        Self::new(token, format!("{probability:.5e}").parse().unwrap_or(probability))
    }

    /// Its token.
    pub fn token(self) -> Label {
        self.token
    }

    /// The probability of silence at each position where it is allowed.
    pub fn probability(self) -> f64 {
        self.probability
    }

    /// The log-probability of silence, ln p.
    #[doc(hidden)]
    pub fn score(self) -> f32 {
        self.probability.ln() as f32
    }

    /// The log-probability of no silence, ln(1 - p).
    #[doc(hidden)]
    pub fn skip_score(self) -> f32 {
        (-self.probability).ln_1p() as f32
    }
}
