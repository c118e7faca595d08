//! Finding the ends of sentences.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::abbreviations::continues;
use super::markup::{notes, tags};

/// The full stops, question marks and exclamation marks of the commonest scripts.
pub(crate) const TERMINATORS: [char; 12] =
    ['.', '?', '!', '…', '。', '？', '！', '．', '।', '؟', '۔', '።'];

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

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
    // These changes keep every offset. Tags and footnote marks count as closing brackets, and a full stop
    // inside a note ends nothing.
    let mut bare = passage.to_owned();
    let mut mask = |span: Range<usize>| bare.replace_range(span.clone(), &")".repeat(span.len()));
    let is_footnote = |note: &str| {
        note.len() < 7 && note[note.ceil_char_boundary(1)..].starts_with(char::is_numeric)
    };
    for note in notes(passage) {
        let inner = passage[note.clone()].trim_end_matches(|c: char| !c.is_alphanumeric());
        match is_footnote(&passage[note.clone()]) {
            true => mask(note),
            false => inner
                .match_indices(TERMINATORS)
                .for_each(|(at, it)| mask(note.start + at..note.start + at + it.len())),
        }
    }
    tags(passage).filter(|tag| !passage[tag.start..].starts_with('*')).for_each(&mut mask);
    passage.match_indices(SUPERSCRIPTS).for_each(|(at, mark)| mask(at..at + mark.len()));
    // A sentence may start with a digit as with a capital.
    let has_capitals = passage.contains(char::is_uppercase);
    let mut plain = String::with_capacity(passage.len());
    for c in bare.chars() {
        plain.push(match c {
            '\n' | '\r' => ' ',
            '0'..='9' if plain.ends_with(' ') => 'A',
            _ if has_capitals => c,
            _ => c.to_ascii_uppercase(),
        });
    }
    let ends_sentence = |&at: &usize| {
        let mut words = bare[..at]
            .trim_end()
            .trim_end_matches(')')
            .rsplit(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '\'' | '’'));
        let (last, next) =
            (words.next().unwrap_or_default(), bare[at..].chars().find(|c| c.is_alphanumeric()));
        next.is_some_and(|next| {
            let is_abbreviation = last.ends_with('.') && continues(last, next);
            !(is_abbreviation || has_capitals && next.is_lowercase())
        })
    };
    plain.split_sentence_bound_indices().skip(1).map(|(at, _)| at).filter(ends_sentence).collect()
}
