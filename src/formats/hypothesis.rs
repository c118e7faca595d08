//! Recognition results as lines of text and of JSON.

use std::io::Write;

use serde_json::{Value, json};

use crate::corpus::CorpusError;
use crate::{DecodedWord, Hypothesis, Result};

impl Hypothesis {
    /// Writes the line `key word word ...`.
    ///
    /// # Errors
    /// Fails if `key` contains white space, or if writing to `out` fails.
    pub(crate) fn write_text(&self, key: &str, mut out: impl Write) -> Result<()> {
        if key.contains(char::is_whitespace) {
            return Err(CorpusError::KeyNeedsJson(key.into()).into());
        }
        let gap = if self.words.is_empty() { "" } else { " " };
        Ok(writeln!(out, "{key}{gap}{}", self.text())?)
    }

    /// Writes a line of JSON: `key`, `text`, `score`, `partial` and, if they have times or confidences, `words`. An
    /// n-best list is `nbest`, whose entries have `text`, `score`, `am_score`, `lm_score` and `words`.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub(crate) fn write_json(&self, key: &str, mut out: impl Write) -> Result<()> {
        let mut object = self.with_words(
            json!({"key": key, "text": self.text(), "score": self.score, "partial": self.partial}),
        );
        let entry = |found: &Self| {
            found.with_words(json!({
                "text": found.text(),
                "score": found.score,
                "am_score": found.am_score(),
                "lm_score": found.graph_score,
            }))
        };
        if !self.nbest.is_empty() {
            object["nbest"] = self.nbest.iter().map(entry).collect();
        }
        Ok(writeln!(out, "{object}")?)
    }

    fn with_words(&self, mut object: Value) -> Value {
        let described = self.words.iter().map(|DecodedWord { word, span, confidence, .. }| {
            let mut word = match span {
                Some(span) => json!({"word": word, "start": span.start, "end": span.end}),
                None => confidence.map(|_| json!({"word": word}))?,
            };
            if let Some(confidence) = confidence {
                word["confidence"] = ((f64::from(*confidence) * 1e4).round() / 1e4).into();
            }
            Some(word)
        });
        if let Some(words) = described.collect::<Option<Vec<_>>>() {
            object["words"] = words.into();
        }
        object
    }
}
