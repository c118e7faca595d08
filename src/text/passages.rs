//! Deciding which line ends part a text, and which only wrap it.

use ctcgraph_lexicon::is_unspaced_script;
use unicode_width::UnicodeWidthStr;

use super::markup::label;
use super::sentences::TERMINATORS;

/// Narrower text is taken for a list or for verse.
const MIN_WRAP_WIDTH: usize = 20;
/// Prose has an end of a sentence at least this often.
const MAX_SENTENCE_BYTES: usize = 600;

/// How a text is cut into sentences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Split {
    /// By punctuation, and at each line end that does not just wrap a paragraph
    #[default]
    Auto,
    /// At line ends only
    Lines,
    /// By punctuation, and at empty lines
    Sentences,
}

/// A line end between two lines that are not empty.
struct Break<'a> {
    before: &'a str,
    after: &'a str,
}

impl Break<'_> {
    /// The width that the line would have had with one more word.
    fn reach(&self) -> usize {
        let word = self.after.split(|c: char| c.is_whitespace() || is_unspaced_script(c)).next();
        self.before.width() + 1 + word.unwrap_or_default().width()
    }

    fn is_before_small_letter(&self) -> bool {
        self.after.starts_with(char::is_lowercase)
    }

    fn is_after_sentence(&self) -> bool {
        let is_closing = |c: char| !c.is_alphanumeric() && !TERMINATORS.contains(&c);
        self.before.trim_end_matches(is_closing).ends_with(TERMINATORS)
    }
}

/// The stretches of `text` that no sentence can leave: its lines, or its paragraphs if they are wrapped.
pub(crate) fn passages(text: &str, split: Split) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().map(str::trim).collect();
    if split == Split::Auto && lines.windows(2).all(|pair| pair.contains(&"")) {
        // Text that is wrapped and double-spaced has more than one empty line between paragraphs.
        let is_spacing = |at: usize| lines[at].is_empty() && at > 0 && !lines[at - 1].is_empty();
        let single: Vec<_> =
            (0..lines.len()).filter(|&at| !is_spacing(at)).map(|at| lines[at]).collect();
        lines = if wrap_width(text, &single).is_some() { single } else { lines };
    }
    let width = if split == Split::Auto { wrap_width(text, &lines) } else { None };
    let wraps = |at: Break<'_>| match width {
        _ if at.before.is_empty() || at.after.is_empty() => false,
        _ if split == Split::Auto && width.is_none() || label(at.after).is_some() => false,
        Some(width) => 4 * at.reach() > 3 * width || at.is_before_small_letter(),
        None => split == Split::Sentences,
    };
    let offset = |line: &str| super::offset(line, text);
    let span =
        |run: &[&str]| &text[offset(run[0])..offset(run[run.len() - 1]) + run[run.len() - 1].len()];
    let runs = lines.chunk_by(|&before, &after| wraps(Break { before, after }));
    runs.map(span).filter(|passage| !passage.is_empty()).collect()
}

/// Text is wrapped if it has punctuation, and most lines are full and stop inside a sentence.
fn wrap_width(text: &str, lines: &[&str]) -> Option<usize> {
    let pairs = lines.windows(2).filter(|pair| !pair.contains(&""));
    let breaks: Vec<_> = pairs.map(|pair| Break { before: pair[0], after: pair[1] }).collect();
    let mut widths: Vec<_> = breaks.iter().map(|at| at.before.width()).collect();
    widths.sort_unstable();
    let width = *widths.get(widths.len() * 9 / 10)?;
    let holds_for = |tenths: usize, test: &dyn Fn(&Break<'_>) -> bool| {
        10 * breaks.iter().filter(|at| test(at)).count() >= tenths * breaks.len()
    };
    let is_wrapped = width >= MIN_WRAP_WIDTH
        && text.matches(TERMINATORS).count() * MAX_SENTENCE_BYTES >= text.len()
        && (breaks.len() >= 3 || breaks.iter().any(Break::is_before_small_letter))
        && holds_for(7, &|at| 20 * at.reach() > 17 * width)
        && holds_for(5, &|at| !at.is_after_sentence());
    is_wrapped.then_some(width)
}

/// `text` on one line. A line end becomes a space, except inside a script that has none.
pub(crate) fn unwrapped(text: &str) -> String {
    let is_wide = |c: char| is_unspaced_script(c) || matches!(c, '，' | '。' | '、' | '；' | '：');
    text.lines().map(str::trim).filter(|line| !line.is_empty()).fold(
        String::with_capacity(text.len()),
        |joined, line| {
            let needs_space =
                !(joined.is_empty() || joined.ends_with(is_wide) && line.starts_with(is_wide));
            joined + if needs_space { " " } else { "" } + line
        },
    )
}
