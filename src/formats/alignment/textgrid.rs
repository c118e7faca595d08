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
        textgrid([("words", words), ("tokens", tokens.collect())], frames, |at| self.time(at))
    }
}

/// Each word with no frames is merged with its neighbour.
pub(in crate::formats) fn word_intervals(spans: &[WordSpan]) -> Vec<Interval> {
    let mut words: Vec<Interval> = Vec::new();
    for span in spans {
        match words.last_mut() {
            Some((_, _, text)) if span.start == span.end => *text += &format!(" {}", span.word),
            Some((start, end, text)) if start == end => {
                (*start, *end, *text) = (span.start, span.end, format!("{text} {}", span.word));
            }
            _ => words.push((span.start, span.end, span.word.clone())),
        }
    }
    words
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
