//! Greedy (best path) CTC decoding.

use rayon::prelude::*;

use super::frames::{best_class, checked_frame};
use super::{DecodeError, DecodedWord, Hypothesis};
use crate::{Emissions, Float, Label, Result};

/// Greedy decoding: takes the best class of each frame, collapses repeats and removes blanks. The
/// lowest class wins a tie. The "words" of the result are tokens, each with its span.
///
/// # Errors
/// Fails if `blank` is not one of the classes, or if a score is NaN or +∞.
pub fn decode_greedy<F: Float>(
    emissions: &Emissions<'_, F>,
    blank: Label,
) -> Result<Vec<Hypothesis>> {
    let [utterances, _, classes] = emissions.shape();
    if blank as usize >= classes {
        return Err(DecodeError::BlankOutOfRange { blank, classes }.into());
    }
    let decode_one = |utterance| {
        let (mut found, mut last) = (Hypothesis::default(), blank);
        let mut scratch = Vec::new();
        for frame in 0..emissions.lengths()[utterance] {
            let scores = checked_frame(emissions, utterance, frame, &mut scratch)?;
            let (id, best) = best_class(scores);
            found.score += best;
            match found.words.last_mut() {
                _ if id == blank => {}
                Some(token) if id == last => token.span = Some(token.frame..frame + 1),
                _ => found.words.push(DecodedWord {
                    id,
                    frame,
                    span: Some(frame..frame + 1),
                    confidence: None,
                }),
            }
            last = id;
        }
        Ok(found)
    };
    let results: Vec<Result<_>> = (0..utterances).into_par_iter().map(decode_one).collect();
    results.into_iter().collect()
}
