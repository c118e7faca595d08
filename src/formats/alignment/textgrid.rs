//! Praat's long text form.

use super::AlignmentView;
use crate::WordSpan;

/// Frames, and their text.
pub(in crate::formats) type Interval = (usize, usize, String);

impl AlignmentView<'_> {
    /// A TextGrid with the interval tiers `words` and `tokens`.
    ///
    /// Praat does not allow zero-length intervals, so a word with no frames is merged with its
    /// neighbour.
    pub fn to_textgrid(&self) -> String {
        let (mut words, frames) =
            (word_intervals(&self.alignment.words), self.alignment.path.len());
        if let [(start, end, _)] = &mut words[..]
            && start == end
        {
            (*start, *end) = (0, frames);
        }
        let tokens = self.alignment.tokens.iter();
        let tokens = tokens.map(|span| (span.start, span.end, self.token_name(span.token)));
        textgrid([("words", words), ("tokens", disjoint(tokens))], frames, |at| self.time(at))
    }
}

pub(in crate::formats) fn word_intervals(spans: &[WordSpan]) -> Vec<Interval> {
    disjoint(spans.iter().map(|span| (span.start, span.end, span.word.clone())))
}

/// Merges each interval that has no frames, or that shares one as a transducer's may, with its neighbour.
fn disjoint(intervals: impl Iterator<Item = Interval>) -> Vec<Interval> {
    let mut merged: Vec<Interval> = Vec::new();
    for (start, end, text) in intervals {
        match merged.last_mut() {
            Some(last) if start == end => last.2 += &format!(" {text}"),
            Some(last) if last.0 == last.1 => *last = (start, end, format!("{} {text}", last.2)),
            Some(last) if start < last.1 => {
                *last = (last.0, end.max(last.1), format!("{} {text}", last.2))
            }
            _ => merged.push((start, end, text)),
        }
    }
    merged
}

pub(in crate::formats) fn textgrid(
    tiers: [(&str, Vec<Interval>); 2],
    frames: usize,
    time: impl Fn(usize) -> f64,
) -> String {
    let end = time(frames);
    let mut grid = format!(
        "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n\
             xmin = 0\nxmax = {end}\ntiers? <exists>\nsize = 2\nitem []:\n"
    );
    for (number, (name, spans)) in (1..).zip(tiers) {
        let intervals = with_gaps(spans, frames);
        grid += &format!(
            "    item [{number}]:\n        class = \"IntervalTier\"\n        name = \"{name}\"\n        \
                 xmin = 0\n        xmax = {end}\n        intervals: size = {}\n",
            intervals.len()
        );
        for (number, (start, end, text)) in (1..).zip(intervals) {
            let (start, end, text) = (time(start), time(end), text.replace('"', "\"\""));
            grid += &format!(
                "        intervals [{number}]:\n            xmin = {start}\n            \
                     xmax = {end}\n            text = \"{text}\"\n"
            );
        }
    }
    grid
}

/// Fills the gaps with empty intervals, since a tier must cover the whole utterance.
fn with_gaps(spans: Vec<Interval>, frames: usize) -> Vec<Interval> {
    let mut intervals = Vec::new();
    let mut so_far = 0;
    for span in spans {
        if so_far < span.0 {
            intervals.push((so_far, span.0, String::new()));
        }
        so_far = span.1;
        intervals.push(span);
    }
    if so_far < frames {
        intervals.push((so_far, frames, String::new()));
    }
    intervals
}
