//! Recognition results as lines of text and of JSON, and as segments.

use std::io::Write;

use serde_json::{Value, json};

use super::{AlignmentView, FormatError};
use crate::corpus::CorpusError;
use crate::text::{sentences, unwrapped};
use crate::{DecodedWord, Hypothesis, Result, Segment, Segmentation, WordSpan};

const SENTENCE_PAUSE_SECONDS: f64 = 0.6;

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
    pub(crate) fn write_json(
        &self,
        key: &str,
        frame_shift: Option<f64>,
        mut out: impl Write,
    ) -> Result<()> {
        let mut object = self.with_words(
            frame_shift,
            json!({"key": key, "text": self.text(), "score": self.score, "partial": self.partial}),
        );
        let entry = |found: &Self| {
            found.with_words(
                frame_shift,
                json!({
                    "text": found.text(),
                    "score": found.score,
                    "am_score": found.am_score(),
                    "lm_score": found.graph_score,
                }),
            )
        };
        if !self.nbest.is_empty() {
            object["nbest"] = self.nbest.iter().map(entry).collect();
        }
        Ok(writeln!(out, "{object}")?)
    }

    /// The words as sentences, which end at their punctuation or at a long pause.
    ///
    /// # Errors
    /// Fails if the words have no times.
    #[doc(hidden)]
    pub fn to_segmentation(&self, frame_shift: f64) -> Result<Segmentation> {
        let mut so_far = 0;
        let timed = |word: &DecodedWord| {
            let span = word.span.clone()?;
            let start = span.start.max(so_far);
            so_far = span.end.max(start + 1);
            let score = word.confidence.map_or(1.0, f64::from);
            Some(WordSpan {
                word: word.word.clone(),
                start,
                end: so_far,
                score,
                ..WordSpan::default()
            })
        };
        let words: Vec<_> =
            self.words.iter().map(timed).collect::<Option<_>>().ok_or(FormatError::NoWordTimes)?;
        let goes_on = |a: &WordSpan, b: &WordSpan| {
            let is_pause = (b.start - a.end) as f64 * frame_shift >= SENTENCE_PAUSE_SECONDS;
            !is_pause && sentences(&format!("{} {}", a.word, b.word)).count() < 2
        };
        let segment = |(index, words): (usize, &[WordSpan])| Segment {
            index,
            text: unwrapped(&words.iter().map(|word| &*word.word).collect::<Vec<_>>().join("\n")),
            span: Some(words[0].start..words[words.len() - 1].end),
            confidence: words.iter().map(|word| word.score).fold(1.0, f64::min),
            words: words.into(),
            cue: None,
        };
        let segments = words.chunk_by(goes_on).enumerate().map(segment).collect();
        Ok(Segmentation { segments, ..Segmentation::default() })
    }

    fn with_words(&self, frame_shift: Option<f64>, mut object: Value) -> Value {
        let time =
            |frame| frame_shift.map_or(json!(frame), |it| json!(AlignmentView::time_of(frame, it)));
        let described = self.words.iter().map(|DecodedWord { word, span, confidence, .. }| {
            let mut word = match span {
                Some(span) => {
                    json!({"word": word, "start": time(span.start), "end": time(span.end)})
                }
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
