//! Greedy (best path) CTC decoding.

use rayon::prelude::*;

use super::classes::Classes;
use super::frames::FrameReader;
use super::timed_words::{TimedToken, timed_words};
use super::{DecodeError, DecodedWord, Hypothesis};
use crate::{Emissions, Float, Label, Result, Tokenizer};

/// Greedy decoding: takes the best class of each frame, collapses repeats and removes blanks. The
/// lowest class wins a tie, unless all are alike, as in padding. The "words" of the result are
/// tokens, each with its span.
///
/// # Errors
/// Fails if `blank` is not one of the classes, or if a score is NaN or +∞.
pub fn decode_greedy<F: Float>(
    emissions: &Emissions<'_, F>,
    blank: Label,
) -> Result<Vec<Hypothesis>> {
    let [_, _, classes] = emissions.shape();
    if blank as usize >= classes {
        return Err(DecodeError::BlankOutOfRange { blank, classes }.into());
    }
    best_paths(emissions, &Classes::with_blank(blank), Some(false))
}

/// The words that the best paths spell.
pub(crate) fn transcribe<F: Float>(
    tokenizer: &Tokenizer,
    emissions: &Emissions<'_, F>,
    logits: Option<bool>,
) -> Result<Vec<Hypothesis>> {
    let classes = Classes::of(tokenizer);
    classes.check_width(emissions.shape())?;
    let spell = |found: Hypothesis| {
        let tokens: Vec<Label> = found.words.iter().map(|token| token.id).collect();
        if let Some(&id) = tokens.iter().find(|&&id| tokenizer.table().symbol(id).is_none()) {
            return Err(DecodeError::UnknownClass(id).into());
        }
        let timed = found.words.into_iter().map(|token| TimedToken {
            id: token.id,
            span: token.span.unwrap_or_default(),
            starts_word: tokenizer.is_unspaced(),
            probability: None,
        });
        let words = timed_words(tokenizer, &timed.collect::<Vec<_>>());
        Ok(Hypothesis { words, tokens, score: found.score, ..Hypothesis::default() })
    };
    best_paths(emissions, &classes, logits)?.into_iter().map(spell).collect()
}

fn best_paths<F: Float>(
    emissions: &Emissions<'_, F>,
    classes: &Classes,
    logits: Option<bool>,
) -> Result<Vec<Hypothesis>> {
    let decode_one = |utterance| {
        let (mut found, mut last, mut at) = (Hypothesis::default(), classes.blank, 0);
        FrameReader::new(classes, logits).read_all(emissions, utterance, |frame, _| {
            let id = frame.best;
            found.score += frame.scores[id as usize].wide() - frame.normalizer;
            match found.words.last_mut() {
                _ if id == classes.blank => {}
                Some(token) if id == last => token.span = Some(token.frame..at + 1),
                _ => found.words.push(DecodedWord {
                    id,
                    frame: at,
                    span: Some(at..at + 1),
                    ..DecodedWord::default()
                }),
            }
            (last, at) = (id, at + 1);
            Ok(())
        })?;
        Ok(found)
    };
    let results: Vec<Result<_>> =
        (0..emissions.lengths().len()).into_par_iter().map(decode_one).collect();
    results.into_iter().collect()
}
