//! The text of one utterance.

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::corpus::keys::Scope;
use crate::corpus::mlf::Clock;
use crate::corpus::{CorpusError, MlfEntry, MlfLabel, ReadOptions};
use crate::{Place, Result};

/// The text of one utterance.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Transcript {
    pub(in crate::corpus) key: Arc<str>,
    text: String,
    pub(in crate::corpus) scope: Scope,
    path: Arc<Path>,
    line: u64,
    /// In a label file, the byte of `text` at which each label starts, and its line.
    label_lines: Box<[(usize, u64)]>,
    /// The timestamps and score of each label. Empty if there are none, or they have been freed.
    details: Box<[Details]>,
    /// The stretches of time that the labels of level 1 cover, if all have times.
    covered: Box<[Range<f64>]>,
    clock: Clock,
    /// The first line with a number that may have been meant as a word.
    ambiguous_number_line: Option<u64>,
    seconds: Option<f64>,
    /// Whether a manifest gave no key, so that the audio file's stem is used.
    pub(super) is_keyed_by_stem: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Details {
    start: Option<f64>,
    end: Option<f64>,
    score: Option<f64>,
}

impl Transcript {
    /// The key of the utterance.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The words. Labels are joined by spaces.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The duration in seconds, if the manifest gives one.
    pub fn duration(&self) -> Option<f64> {
        self.seconds
    }

    /// The labels of the chosen level with their times and scores, or else the words of the text.
    pub fn labels(&self) -> Vec<MlfLabel> {
        if self.label_lines.is_empty() {
            return self.text.split_whitespace().map(MlfLabel::new).collect();
        }
        let ends = self.label_lines[1..].iter().map(|(next, _)| next - 1).chain([self.text.len()]);
        let label = |(position, (&(first, line), last)): (usize, (&(usize, u64), usize))| {
            let Details { start, end, score } =
                self.details.get(position).copied().unwrap_or_default();
            MlfLabel { start, end, score, line, ..MlfLabel::new(&self.text[first..last]) }
        };
        self.label_lines.iter().zip(ends).enumerate().map(label).collect()
    }

    /// The line that holds the key.
    pub fn place(&self) -> Place {
        Place::Line(self.path.clone(), self.line)
    }

    /// The line that holds byte `offset` of the text.
    pub(crate) fn place_of(&self, offset: usize) -> Place {
        let label = self.label_lines.iter().rfind(|&&(start, _)| start <= offset);
        Place::Line(self.path.clone(), label.map_or(self.line, |&(_, line)| line))
    }

    /// Writes a line of Kaldi `text`.
    ///
    /// # Errors
    /// Fails if the key is empty or contains white space, or if writing to `out` fails.
    pub(crate) fn write_text(&self, mut out: impl Write) -> Result<()> {
        if self.key.is_empty() || self.key.contains(char::is_whitespace) {
            return Err(CorpusError::KeyNeedsJson(self.key().into()).into());
        }
        out.write_all(self.key.as_bytes())?;
        self.text.split_ascii_whitespace().try_for_each(|word| write!(out, " {word}"))?;
        Ok(writeln!(out)?)
    }

    /// Writes a line of JSON: `key`, and `labels` of `name`, `start`, `end` and `score`. Times are
    /// in units of 100 ns, and what the file does not give is null.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn write_json(&self, mut out: impl Write) -> Result<()> {
        let time = |time: Option<f64>| match time {
            Some(time) if time as i64 as f64 == time => json!(time as i64),
            other => json!(other),
        };
        let label = |MlfLabel { name, start, end, score, .. }| json!({"name": name, "start": time(start), "end": time(end), "score": score});
        let labels: Value = self.labels().into_iter().map(label).collect();
        Ok(writeln!(out, "{}", json!({"key": self.key(), "labels": labels}))?)
    }

    pub(super) fn plain(key: &str, text: &str, path: &Arc<Path>, line: u64) -> Self {
        Self {
            key: key.into(),
            text: text.trim_ascii().to_owned(),
            scope: Scope::default(),
            path: path.clone(),
            line,
            label_lines: Box::default(),
            details: Box::default(),
            covered: Box::default(),
            clock: Clock::Time,
            ambiguous_number_line: None,
            seconds: None,
            is_keyed_by_stem: false,
        }
    }

    pub(super) fn of_manifest(self, seconds: Option<f64>, is_keyed_by_stem: bool) -> Self {
        Self { seconds, is_keyed_by_stem, ..self }
    }

    pub(super) fn from_entry(
        entry: &MlfEntry,
        path: &Arc<Path>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (mut text, mut label_lines, mut details) = (String::new(), Vec::new(), Vec::new());
        for &MlfLabel { ref name, start, end, score, line, .. } in
            entry.best_at(options.level, path)?
        {
            if !label_lines.is_empty() {
                text.push(' ');
            }
            label_lines.push((text.len(), line));
            details.push(Details { start, end, score });
            text.push_str(name);
        }
        if details.iter().all(|details| *details == Details::default()) {
            details.clear();
        }
        let lines = entry.best().iter().filter(|label| label.level == 1);
        let covered = covered_by(lines.clone()).unwrap_or_default();
        let (key, scope) = options.keys.of_pattern(&entry.pattern);
        Ok(Self {
            text,
            scope,
            label_lines: label_lines.into(),
            details: details.into(),
            clock: Clock::of_entry(covered.last().map_or(0.0, |last| last.end), lines.count()),
            covered: covered.into(),
            ambiguous_number_line: entry
                .best()
                .iter()
                .find(|l| l.has_ambiguous_number)
                .map(|l| l.line),
            ..Self::plain(&key, "", path, entry.line)
        })
    }

    pub(super) fn ambiguous_number_place(&self) -> Option<Place> {
        self.ambiguous_number_line.map(|line| Place::Line(self.path.clone(), line))
    }

    /// Frees the timestamps and scores, which would dominate the memory of a loaded corpus.
    pub(in crate::corpus) fn without_details(self) -> Self {
        Self { details: Box::default(), ..self }
    }

    /// The runs of frames that its lines cover without a gap or an overlap. Untimed lines give
    /// none.
    pub(crate) fn covered_frames(&self, period: u32) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for times in &self.covered {
            let [start, end] = [times.start, times.end].map(|time| self.clock.frame(time, period));
            match runs.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => runs.push(start..end),
            }
        }
        runs
    }
}

impl AsRef<str> for Transcript {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

fn covered_by<'a>(lines: impl Iterator<Item = &'a MlfLabel>) -> Option<Vec<Range<f64>>> {
    let mut covered: Vec<Range<f64>> = Vec::new();
    for label in lines {
        let (start, end) = label.start.zip(label.end)?;
        match covered.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => covered.push(start..end),
        }
    }
    Some(covered)
}
