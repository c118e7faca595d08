//! Finding the ends of sentences.

use unicode_segmentation::UnicodeSegmentation;

use super::abbreviations::continues;
use super::markup::{notes, tags};

/// The full stops, question marks and exclamation marks of the commonest scripts.
pub(crate) const TERMINATORS: [char; 12] =
    ['.', '?', '!', '…', '。', '？', '！', '．', '।', '؟', '۔', '።'];

/// The sentences of `passage`, without the white space around them. Line ends count as spaces.
pub(crate) fn sentences(passage: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let cut = move |end| passage[std::mem::replace(&mut start, end)..end].trim();
    boundaries(passage).into_iter().chain([passage.len()]).map(cut).filter(|it| !it.is_empty())
}

/// Unicode's rules, which know no abbreviations, break at `"Why?" he asked`, and do not break before a
/// small letter, even after a number.
fn boundaries(passage: &str) -> Vec<usize> {
    if !passage.trim_end_matches(|c: char| !c.is_alphanumeric()).contains(TERMINATORS) {
        return Vec::new();
    }
    // These changes keep every offset. A sentence may start with a digit as with a capital.
    let has_capitals = passage.contains(char::is_uppercase);
    let mut plain = String::with_capacity(passage.len());
    for c in passage.chars() {
        plain.push(match c {
            '\n' | '\r' => ' ',
            '0'..='9' if plain.ends_with(' ') => 'A',
            _ if has_capitals => c,
            _ => c.to_ascii_uppercase(),
        });
    }
    for span in tags(passage).chain(notes(passage)).filter(|span| span.len() > 4) {
        // A full stop ends a sentence only at the end of a note.
        let inner = span.start..passage.floor_char_boundary(span.end - 2);
        plain.replace_range(inner.clone(), &"A".repeat(inner.len()));
    }
    let ends_sentence = |&at: &usize| {
        let last = passage[..at].split_whitespace().next_back().unwrap_or_default();
        let next = passage[at..].chars().find(|c| c.is_alphanumeric());
        next.is_some_and(|next| {
            let is_abbreviation = last.ends_with('.') && continues(last, next);
            !(is_abbreviation || has_capitals && next.is_lowercase())
        })
    };
    plain.split_sentence_bound_indices().skip(1).map(|(at, _)| at).filter(ends_sentence).collect()
}
