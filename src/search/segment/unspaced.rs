//! Cutting a sentence without spaces at its tokens, so that it gets times inside it.

use std::ops::Range;

use ctcgraph_lexicon::is_unspaced_script;
use unicode_width::UnicodeWidthChar;

/// If no word has more characters, the text has been split into words already.
const MAX_WORD_CHARS: usize = 4;
/// A token is sought this far ahead.
const REACH_BYTES: usize = 256;
const OPENING_MARKS: [char; 7] = ['“', '‘', '「', '『', '（', '《', '〈'];

pub(super) fn needs_cutting<'a>(mut words: impl ExactSizeIterator<Item = &'a str>) -> bool {
    let most = if words.len() == 1 { 1 } else { MAX_WORD_CHARS };
    words.any(|word| !word.is_ascii() && word.matches(is_unspaced_script).nth(most).is_some())
}

/// The parts of `text`, each with its pieces. Letters of other scripts, digits and marks stay together.
pub(super) fn cut<'a, 's>(
    text: &'a str,
    pieces: Range<usize>,
    symbol: impl Fn(usize) -> Option<&'s str>,
) -> Vec<(&'a str, Range<usize>)> {
    let (mut parts, mut from, mut first) = (Vec::new(), 0, pieces.start);
    let (mut at, mut follows_character) = (0, false);
    for piece in pieces.clone() {
        let ahead = &text[at..text.floor_char_boundary(at + REACH_BYTES)];
        let own = symbol(piece).unwrap_or_default().trim_matches(|c| !is_unspaced_script(c));
        let found = ahead.find(own).filter(|_| !own.is_empty());
        let start =
            found.or_else(|| ahead.find(char::is_alphanumeric).filter(|_| follows_character));
        // A mark with no width belongs to the letter before it.
        let start =
            start.filter(|&start| ahead[start..].starts_with(|c: char| c.width() > Some(0)));
        let start =
            start.map_or(0, |start| text[..at + start].trim_end_matches(OPENING_MARKS).len());
        if start > from && piece > first {
            parts.push((&text[from..start], first..piece));
            (from, first) = (start, piece);
        }
        (at, follows_character) =
            (at + found.map_or(0, |start| start + own.len()), found.is_some());
    }
    parts.push((&text[from..], first..pieces.end));
    parts
}
