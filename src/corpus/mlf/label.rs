//! Label lines: `[start [end]] name [score] {name [score]}`.

use ctcgraph_lexicon::Line;
use ctcgraph_lexicon::htk::{self, Field};
use encoding_rs::Encoding;

use super::ALTERNATIVE;
use crate::corpus::CorpusError;
use crate::{Error, Result, TextError};

/// The limit for one utterance, over all levels and alternatives: about six hours of HMM states.
const MAX_LABELS: usize = 1_000_000;

/// A word, phone or state. Times are in units of 100 ns.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct MlfLabel {
    /// The text, without quotes or escapes.
    pub name: String,
    /// 1 for the first label on a line, which is the finest.
    pub level: usize,
    /// When it starts.
    pub start: Option<f64>,
    /// When it ends. A label above level 1 lasts until the next of its level.
    pub end: Option<f64>,
    /// Its score, usually a log-likelihood.
    pub score: Option<f64>,
    /// Its line, if it was read.
    pub(in crate::corpus) line: u64,
    /// Whether its line has a number that was read as a start time or a score, but may be a word.
    pub(in crate::corpus) has_ambiguous_number: bool,
}

/// Source line numbers are ignored.
impl PartialEq for MlfLabel {
    fn eq(&self, other: &Self) -> bool {
        let numbers = |label: &Self| (label.level, label.start, label.end, label.score);
        self.name == other.name && numbers(self) == numbers(other)
    }
}

impl MlfLabel {
    /// A label of level 1, with no times and no score.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            level: 1,
            start: None,
            end: None,
            score: None,
            line: 0,
            has_ambiguous_number: false,
        }
    }

    /// Sets the times.
    #[must_use]
    pub fn with_times(self, start: f64, end: f64) -> Self {
        Self { start: Some(start), end: Some(end), ..self }
    }

    /// Sets the score.
    #[must_use]
    pub fn with_score(self, score: f64) -> Self {
        Self { score: Some(score), ..self }
    }

    /// Sets the level.
    #[must_use]
    pub fn at_level(self, level: usize) -> Self {
        Self { level, ..self }
    }
}

/// Collects the lines of one entry or label file.
pub(super) struct LabelParser {
    /// The encoding of the bytes in octal escapes.
    encoding: &'static Encoding,
    finished: Vec<Vec<MlfLabel>>,
    labels: Vec<MlfLabel>,
    /// The position of the latest label of each level above the first.
    open: Vec<usize>,
    /// The end time of the previous line, which is also that of any higher-level label closed now.
    last_end: Option<f64>,
    /// The labels and alternatives so far.
    count: usize,
}

impl LabelParser {
    pub(super) fn new(encoding: &'static Encoding) -> Self {
        let (finished, labels, open) = Default::default();
        Self { encoding, finished, labels, open, last_end: None, count: 0 }
    }

    pub(super) fn add(&mut self, line: Line<'_>) -> Result<()> {
        if line.text.trim() == ALTERNATIVE {
            self.close_alternative();
            return self.count_one(line);
        }
        let no_label = || line.unexpected("a label (one that is a number needs double quotes)");
        let number = |field: Option<Field<'_>>| {
            field.map(|field| field.number().ok_or_else(no_label)).transpose()
        };
        let mut fields = htk::split(line.text).peekable();
        let start = number(fields.next_if(Field::is_number))?;
        let end = number(fields.next_if(Field::is_number))?;
        if let Some((start, end)) = start.zip(end) {
            check_times(start, end).map_err(|cause| Error::at(line.place(), cause))?;
        }
        let is_whole =
            |field: Field<'_>| field.is_number() && field.as_written().parse::<u64>().is_ok();
        let has_ambiguous_number = end.is_none() && htk::split(line.text).any(is_whole);
        for level in 1.. {
            let name = match fields.next() {
                None if level > 1 => break,
                Some(name) if !name.is_number() => name,
                _ => return Err(no_label().into()),
            };
            let name = name
                .text(self.encoding)
                .map_err(|cause| Error::at(line.place(), CorpusError::BadEscapes(cause)))?;
            let score = number(fields.next_if(Field::is_number))?;
            self.count_one(line)?;
            if let Some(above) = usize::checked_sub(level, 2) {
                match self.open.get_mut(above) {
                    Some(open) => {
                        self.labels[*open].end = self.last_end;
                        *open = self.labels.len();
                    }
                    None => self.open.push(self.labels.len()),
                }
            }
            let line = line.number;
            self.labels.push(MlfLabel {
                name: name.into_owned(),
                level,
                start,
                end,
                score,
                line,
                has_ambiguous_number,
            });
        }
        self.last_end = end;
        Ok(())
    }

    fn count_one(&mut self, line: Line<'_>) -> Result<()> {
        self.count += 1;
        if self.count > MAX_LABELS {
            let cause = TextError::beyond("the utterance", MAX_LABELS, "labels");
            return Err(Error::at(line.place(), cause));
        }
        Ok(())
    }

    fn close_alternative(&mut self) {
        for position in self.open.drain(..) {
            self.labels[position].end = self.last_end;
        }
        self.finished.push(std::mem::take(&mut self.labels));
    }

    /// The alternatives, of which there is at least one.
    pub(super) fn finish(mut self) -> Vec<Vec<MlfLabel>> {
        self.close_alternative();
        self.finished
    }
}

pub(super) fn check_times(start: f64, end: f64) -> Result<(), CorpusError> {
    match 0.0 <= start && start <= end && end.is_finite() {
        true => Ok(()),
        false => Err(CorpusError::BadTimes { start, end }),
    }
}
