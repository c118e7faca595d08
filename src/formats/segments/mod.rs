//! Output formats for segmentations. Only JSON lists the sentences that were not spoken.

mod layout;
mod subtitles;

pub use layout::CueLimits;
use std::ops::Range;

use serde_json::{Value, json};

use super::alignment::textgrid::{textgrid, word_intervals};
use super::alignment::{ctm, words_as_json};
use super::error::check_field;
use super::{AlignmentView, FormatError};
use crate::{Result, Segment, Segmentation, WordSpan};

/// The segmentation of a recording, with the key and the frame shift needed to write it.
#[derive(Clone, Copy)]
pub(crate) struct SegmentsView<'a> {
    pub(crate) key: &'a str,
    pub(crate) segmentation: &'a Segmentation,
    pub(crate) frame_shift: Option<f64>,
}

/// An utterance of a Kaldi data directory.
#[derive(Debug)]
pub(crate) struct KaldiSegment {
    pub(crate) id: String,
    pub(crate) recording: String,
    pub(crate) seconds: Range<f64>,
    pub(crate) text: String,
}

impl<'a> SegmentsView<'a> {
    fn time(self, frame: usize) -> f64 {
        AlignmentView::time_of(frame, self.frame_shift.unwrap_or(1.0))
    }

    fn spoken(self) -> impl Iterator<Item = (&'a Segment, Range<usize>)> {
        self.segmentation.segments.iter().filter_map(|it| Some((it, it.span.clone()?)))
    }

    fn id(self, segment: &Segment) -> String {
        format!("{}-{:06}", self.key, segment.index)
    }

    /// Segments that a caller has edited may no longer be in order.
    pub(crate) fn check(self) -> Result<(), FormatError> {
        let (mut so_far, mut last_index) = (0, None);
        for (segment, span) in self.spoken() {
            let words = segment.words.iter().flat_map(|word| [word.start, word.end]);
            let times = [so_far, span.start].into_iter().chain(words).chain([span.end]);
            if span.is_empty() || !times.is_sorted() || last_index >= Some(segment.index) {
                return Err(FormatError::SegmentOutOfOrder(segment.index));
            }
            (so_far, last_index) = (span.end, Some(segment.index));
        }
        Ok(())
    }

    /// A line for each sentence: `key`, `index`, `text`, `start`, `end`, `confidence` and `words`.
    pub(crate) fn to_json(self) -> String {
        let time = |frame| self.frame_shift.map_or(json!(frame), |_| json!(self.time(frame)));
        let line = |Segment { index, text, span, confidence, words, .. }: &Segment| {
            let (start, end) = span.as_ref().map(|it| (time(it.start), time(it.end))).unzip();
            let line = json!({
                "key": self.key, "index": index, "text": text, "start": start, "end": end,
                "confidence": confidence, "words": words_as_json(words, time)
            });
            format!("{line}\n")
        };
        self.segmentation.segments.iter().map(line).collect()
    }

    /// A line for each of lhotse's `SupervisionSegment`s.
    pub(crate) fn to_lhotse(self) -> String {
        let item = |word: &WordSpan| {
            json!([word.word, self.time(word.start), self.time(word.end - word.start), word.score])
        };
        let line = |(segment, span): (&Segment, Range<usize>)| {
            let words: Value = segment.words.iter().map(item).collect();
            let line = json!({
                "id": self.id(segment), "recording_id": self.key, "start": self.time(span.start),
                "duration": self.time(span.len()), "channel": 0, "text": segment.text,
                "custom": {"confidence": segment.confidence}, "alignment": {"word": words}
            });
            format!("{line}\n")
        };
        self.spoken().map(line).collect()
    }

    pub(crate) fn to_ctm(self) -> Result<String> {
        ctm(self.key, self.spoken().flat_map(|(segment, _)| &segment.words), |at| self.time(at))
    }

    /// It has the interval tiers `sentences` and `words`.
    pub(crate) fn to_textgrid(self) -> String {
        let sentences: Vec<_> =
            self.spoken().map(|(it, span)| (span.start, span.end, one_line(&it.text))).collect();
        let words = self.spoken().flat_map(|(segment, _)| word_intervals(&segment.words));
        // Praat refuses an empty grid.
        let frames = sentences.last().map_or(1, |&(_, end, _)| end).max(self.segmentation.frames);
        textgrid([("sentences", sentences), ("words", words.collect())], frames, |at| self.time(at))
    }

    pub(crate) fn to_kaldi(self) -> Result<Vec<KaldiSegment>, FormatError> {
        check_field(self.key, FormatError::UnfitForKaldi)?;
        let utterance = |(segment, span): (&Segment, Range<usize>)| KaldiSegment {
            id: self.id(segment),
            recording: self.key.into(),
            seconds: self.time(span.start)..self.time(span.end),
            text: one_line(&segment.text),
        };
        Ok(self.spoken().map(utterance).collect())
    }
}

/// The words of `text`, with one space between them. Any other separator could end a line or a cue.
fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
