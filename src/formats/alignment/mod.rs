//! Output formats for forced alignments.

mod plot;
pub(super) mod textgrid;

use serde_json::{Value, json};

use super::FormatError;
use super::error::check_field;
use crate::{Alignment, Label, Result, SymbolTable, WILDCARD, WordSpan};

/// An [`Alignment`] with the token names and frame shift needed to display it.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(hidden)]
pub struct AlignmentView<'a> {
    alignment: &'a Alignment,
    tokens: Option<&'a SymbolTable>,
    frame_shift: Option<f64>,
}

impl<'a> AlignmentView<'a> {
    /// Shows tokens by their ids, and times as frames.
    pub fn new(alignment: &'a Alignment) -> Self {
        Self { alignment, tokens: None, frame_shift: None }
    }

    /// Shows tokens by their names. The wildcard is `*`.
    pub fn tokens(self, tokens: &'a SymbolTable) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Shows timestamps in seconds, given the frame shift in seconds.
    ///
    /// # Errors
    /// Fails unless `seconds` is between 1e-7 and 1e4.
    pub fn frame_shift(self, seconds: f64) -> Result<Self> {
        Self::check_frame_shift(seconds)?;
        Ok(Self { frame_shift: Some(seconds), ..self })
    }

    pub(crate) fn check_frame_shift(seconds: f64) -> Result<(), FormatError> {
        (1e-7..=1e4).contains(&seconds).then_some(()).ok_or(FormatError::BadFrameShift(seconds))
    }

    pub(crate) fn time(&self, frame: usize) -> f64 {
        Self::time_of(frame, self.frame_shift.unwrap_or(1.0))
    }

    /// The time at which `frame` starts, to the nanosecond, so that 35 × 0.02 shows as 0.7.
    pub(crate) fn time_of(frame: usize, frame_shift: f64) -> f64 {
        (frame as f64 * frame_shift * 1e9).round() / 1e9
    }

    pub(crate) fn token_name(&self, token: Label) -> String {
        match self.tokens.and_then(|tokens| tokens.symbol(token)) {
            Some(symbol) => symbol.into(),
            None if token == WILDCARD => "*".into(),
            None => token.to_string(),
        }
    }

    /// One line of JSON: `key`, `score`, `confidence`, `path`, `tokens` and `words`. A score that is not finite
    /// is null.
    pub(crate) fn to_json(self, key: &str) -> String {
        let Alignment { score, path, tokens, words, .. } = self.alignment;
        let time = |frame| self.frame_shift.map_or(json!(frame), |_| json!(self.time(frame)));
        let tokens = tokens.iter().map(|span| {
            let (token, start, end) = (self.token_name(span.token), time(span.start), time(span.end));
            json!({"token": token, "id": span.token, "start": start, "end": end, "score": span.score})
        });
        let (tokens, words): (Value, _) = (tokens.collect(), words_as_json(words, time));
        let confidence = self.alignment.confidence();
        json!({
            "key": key, "score": score, "confidence": confidence, "path": path, "tokens": tokens, "words": words
        })
        .to_string()
    }

    /// NIST's CTM: `key 1 start duration word confidence` for each word. A word with no frames, or
    /// one that was replaced by the wildcard, has the confidence 0.
    ///
    /// # Errors
    /// Fails if the key or a word is empty or contains white space.
    pub fn to_ctm(&self, key: &str) -> Result<String> {
        ctm(key, &self.alignment.words, |frame| self.time(frame))
    }
}

pub(super) fn words_as_json(words: &[WordSpan], time: impl Fn(usize) -> Value) -> Value {
    let word = |span: &WordSpan| {
        let (start, end) = (time(span.start), time(span.end));
        let mut word = json!({"word": span.word, "start": start, "end": end, "score": span.score});
        span.variant.into_iter().for_each(|variant| word["variant"] = variant.into());
        if span.wildcard {
            word["wildcard"] = true.into();
        }
        word
    };
    words.iter().map(word).collect()
}

pub(super) fn ctm<'a>(
    key: &str,
    words: impl IntoIterator<Item = &'a WordSpan>,
    time: impl Fn(usize) -> f64,
) -> Result<String> {
    check_field(key, FormatError::UnfitForCtm)?;
    let mut text = String::new();
    for span in words {
        check_field(&span.word, FormatError::UnfitForCtm)?;
        let (start, duration) = (time(span.start), time(span.end - span.start));
        let confidence = if span.score.is_nan() || span.wildcard { 0.0 } else { span.score };
        text += &format!("{key} 1 {start} {duration} {} {confidence:.3}\n", span.word);
    }
    Ok(text)
}
