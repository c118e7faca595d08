use crate::{ErrorKind, Label, Result};

/// A token that may come at the start of an utterance and after each word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Silence {
    token: Label,
    probability: f64,
}

impl Silence {
    /// The probability that icefall and Kaldi give it.
    pub const DEFAULT_PROBABILITY: f64 = 0.5;

    /// `probability` must lie strictly between 0 and 1.
    pub fn new(token: Label, probability: f64) -> Result<Self> {
        match probability > 0.0 && probability < 1.0 {
            true => Ok(Self { token, probability }),
            false => Err(ErrorKind::BadSilenceProbability(probability).into()),
        }
    }

    /// Its token.
    pub fn token(self) -> Label {
        self.token
    }

    /// The probability that it comes, at each place where it may.
    pub fn probability(self) -> f64 {
        self.probability
    }

    /// The score for taking it.
    pub fn score(self) -> f32 {
        self.probability.ln() as f32
    }

    /// The score for passing it by.
    pub fn skip_score(self) -> f32 {
        (-self.probability).ln_1p() as f32
    }
}
