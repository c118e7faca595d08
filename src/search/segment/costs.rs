//! What it costs, in nats, when the text and the audio disagree.

/// The most that a frame costs in a gap. A sentence is placed if it explains its frames better.
pub(super) const GAP_COST: f32 = 2.0;

/// The most that it costs in a blank, as when the speech has a word that the sentence lacks.
pub(super) const INSERTION_COST: f32 = 3.0;

/// The most that it costs in a token. Without these bounds, one wrong word could lose its sentence.
pub(super) const MISMATCH_COST: f32 = 4.0;

/// The most that it costs in a wildcard. That is above the gap's, so that it takes no more than it must.
pub(super) const WILDCARD_COST: f32 = GAP_COST + 0.25;

/// In unrelated speech, a sentence with a lower gain is a chance match. This is about five words.
pub(super) const CHANCE_GAIN: f64 = 60.0;
