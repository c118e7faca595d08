//! Cutting a sentence into cues that can be read, and wrapping their lines.

use std::num::NonZeroUsize;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::WordSpan;
use crate::text::TERMINATORS;

/// What it costs to end a cue or a line where there is neither punctuation nor a pause. A cue itself costs 1.
const PLAIN_BREAK_COST: f64 = 1.5;
/// A pause of this length is as good a place as a full stop.
const LONG_PAUSE_SECONDS: f64 = 0.6;
const CLAUSE_MARKS: [char; 12] = [',', ';', ':', '—', '–', ')', '，', '、', '；', '：', '،', '؛'];

/// The limits on one cue of subtitles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct CueLimits {
    /// The width of a line, where a Chinese character counts twice [default: 42]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    max_line_chars: Option<NonZeroUsize>,

    /// The lines of a cue [default: 2]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    max_lines: Option<NonZeroUsize>,

    /// The duration of a cue [default: 7]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SECONDS"))]
    max_cue_seconds: Option<f64>,
}

/// The text from one word up to the next, with the frames in which it is spoken.
struct Atom<'a> {
    text: &'a str,
    frames: Range<usize>,
}

impl Atom<'_> {
    /// The cost of a break after it.
    fn break_cost(&self) -> f64 {
        let is_closing =
            |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '”' | '’' | '」' | '»');
        match self.text.trim_end_matches(is_closing) {
            text if text.ends_with(CLAUSE_MARKS) || text.ends_with(&TERMINATORS[1..]) => 0.0,
            // Inside a sentence, a full stop marks an abbreviation such as "Mr.".
            text if text.ends_with('.') => 2.0 * PLAIN_BREAK_COST,
            _ => PLAIN_BREAK_COST,
        }
    }
}

impl CueLimits {
    /// The width of a line: 42 by default, where a Chinese character counts twice.
    pub fn max_line_chars(self, chars: NonZeroUsize) -> Self {
        Self { max_line_chars: Some(chars), ..self }
    }

    /// The lines of a cue: 2 by default.
    pub fn max_lines(self, lines: NonZeroUsize) -> Self {
        Self { max_lines: Some(lines), ..self }
    }

    /// The duration of a cue: 7 by default.
    pub fn max_cue_seconds(self, seconds: f64) -> Self {
        Self { max_cue_seconds: Some(seconds), ..self }
    }

    pub(crate) fn seconds(self) -> f64 {
        self.max_cue_seconds.unwrap_or(7.0)
    }

    fn width(self) -> usize {
        self.max_line_chars.map_or(42, NonZeroUsize::get)
    }

    fn lines(self) -> usize {
        self.max_lines.map_or(2, NonZeroUsize::get)
    }

    /// The frames and the lines of each cue of a sentence, whose `text` is on one line.
    pub(super) fn cues(
        self,
        text: &str,
        span: Range<usize>,
        words: &[WordSpan],
        frame_shift: f64,
    ) -> Vec<(Range<usize>, Vec<String>)> {
        let atoms = self.atoms(text, &span, words);
        let max_frames = ((self.seconds() / frame_shift + 1e-6) as usize).max(1);
        let starts = self.cue_starts(&atoms, max_frames, frame_shift);
        let ends = starts.iter().skip(1).copied().chain([atoms.len()]);
        let cue = |(&first, end): (&usize, usize)| {
            let spoken = atoms[first].frames.start..atoms[end - 1].frames.end;
            let start = if first == 0 {
                span.start.max(spoken.end.saturating_sub(max_frames)).min(spoken.start)
            } else {
                spoken.start
            };
            // A cue stays up through a short pause, so that the next does not flicker.
            let lingers = spoken.end + (LONG_PAUSE_SECONDS / frame_shift) as usize;
            let until = atoms.get(end).map_or(span.end, |next| next.frames.start.min(lingers));
            (start..until.min(start.saturating_add(max_frames)), self.wrap(&atoms[first..end]))
        };
        starts.iter().zip(ends).map(cue).collect()
    }

    /// None is wider than a line. If the text does not have the words, its own share the span evenly.
    fn atoms<'a>(self, text: &'a str, span: &Range<usize>, words: &[WordSpan]) -> Vec<Atom<'a>> {
        let mut at = 0;
        let find = |word: &WordSpan| {
            let start = at + text[at..].find(&word.word)?;
            at = start + word.word.len();
            Some((start, word.start..word.end))
        };
        let mut timed: Vec<_> = words.iter().map(find).collect::<Option<_>>().unwrap_or_default();
        // What takes no speech goes with the word before it.
        timed.retain(|(_, frames)| !frames.is_empty());
        if timed.is_empty() {
            timed.push((0, span.clone()));
        }
        timed[0].0 = 0;
        let ends = timed.iter().skip(1).map(|&(start, _)| start).chain([text.len()]);
        let mut atoms = Vec::new();
        for ((start, frames), end) in timed.iter().zip(ends) {
            let cut = |word: &'a str| match word.trim_end().width() > self.width() {
                true => word.graphemes(true).collect(),
                false => vec![word],
            };
            let parts: Vec<_> = text[*start..end].split_inclusive(' ').flat_map(cut).collect();
            let frame = |part: usize| frames.start + frames.len() * part / parts.len();
            atoms.extend(
                parts
                    .iter()
                    .enumerate()
                    .map(|(at, text)| Atom { text, frames: frame(at)..frame(at + 1) }),
            );
        }
        atoms
    }

    /// The first atom of each cue, by dynamic programming over the breaks.
    fn cue_starts(self, atoms: &[Atom<'_>], max_frames: usize, frame_shift: f64) -> Vec<usize> {
        /// The cost of a cue that breaks a limit or has no duration. A long silent note may leave no other way.
        const FAULT: f64 = 1e6;
        let widths: Vec<_> =
            atoms.iter().map(|atom| (atom.text.trim_end().width(), atom.text.width())).collect();
        let room = self.width().saturating_mul(self.lines()) as f64;
        // For each number of atoms, the cost of their best cues and the start of the last.
        let mut best = vec![(f64::INFINITY, 0); atoms.len() + 1];
        best[0].0 = 0.0;
        for first in 0..atoms.len() {
            let (mut lines, mut column, mut total) = (1, 0, 0);
            for (last, &(bare, spaced)) in widths.iter().enumerate().skip(first) {
                if column > 0 && column + bare > self.width() {
                    (lines, column) = (lines + 1, 0);
                }
                (column, total) = (column + spaced, total + spaced.max(1));
                let frames = atoms[last].frames.end - atoms[first].frames.start;
                if last > first
                    && (lines > self.lines() || frames > max_frames || total as f64 > 2.0 * room)
                {
                    break;
                }
                let break_cost = atoms.get(last + 1).map_or(0.0, |next| {
                    let pause = (next.frames.start - atoms[last].frames.end) as f64 * frame_shift;
                    atoms[last].break_cost() * (1.0 - pause / LONG_PAUSE_SECONDS).max(0.0)
                });
                let emptiness = (1.0 - total as f64 / room).powi(2);
                let cost = best[first].0
                    + 1.0
                    + break_cost
                    + emptiness
                    + if frames == 0 { FAULT } else { 0.0 };
                if cost < best[last + 1].0 {
                    best[last + 1] = (cost, first);
                }
            }
        }
        let before = |&end: &usize| (end > 0).then(|| best[end].1);
        let mut starts: Vec<_> = std::iter::successors(before(&atoms.len()), before).collect();
        starts.reverse();
        starts
    }

    /// As few lines as may be. The last two are of like width, or part at punctuation.
    fn wrap(self, mut atoms: &[Atom<'_>]) -> Vec<String> {
        let line = |atoms: &[Atom<'_>]| {
            atoms.iter().map(|atom| atom.text).collect::<String>().trim().to_owned()
        };
        let mut lines = Vec::new();
        while !atoms.is_empty() {
            let fitting =
                (2..=atoms.len()).take_while(|&len| line(&atoms[..len]).width() <= self.width());
            let most = fitting.last().unwrap_or(1);
            let cost = |len: usize| {
                let [own, rest] = [&atoms[..len], &atoms[len..]].map(|part| line(part).width());
                let imbalance = own.abs_diff(rest) as f64 / self.width() as f64;
                (rest <= self.width()).then(|| (3.0 * imbalance + atoms[len - 1].break_cost(), len))
            };
            let even = (1..=most)
                .filter(|_| most < atoms.len())
                .filter_map(cost)
                .min_by(|a, b| a.0.total_cmp(&b.0));
            let (own, rest) = atoms.split_at(even.map_or(most, |(_, len)| len));
            lines.push(line(own));
            atoms = rest;
        }
        lines.retain(|line| !line.is_empty());
        lines
    }
}
