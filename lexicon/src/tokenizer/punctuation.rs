//! Removing punctuation without merging two words or changing one word into another.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

const OPENING_QUOTE: char = '‘';
const CLOSING_QUOTE: char = '’';
/// The characters used as apostrophes. A table's apostrophe is the first of these that it contains.
pub(super) const APOSTROPHES: [char; 3] = ['\'', CLOSING_QUOTE, 'ʼ'];
/// These stand for an apostrophe only inside a word.
const LOOKALIKES: [char; 5] = [OPENING_QUOTE, '´', '`', '′', '＇'];
/// Marks that stand inside words: Catalan's and Chinese middle dots, and Hebrew's and Armenian's.
const INNER_MARKS: [char; 8] = ['·', '‧', '׳', '״', '՚', '՛', '՜', '՞'];

/// Whether Unicode takes it for punctuation.
pub fn is_punctuation(c: char) -> bool {
    match c.is_ascii() {
        true => {
            c.is_ascii_punctuation()
                && !matches!(c, '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~')
        }
        false => c.general_category_group() == GeneralCategoryGroup::Punctuation,
    }
}

/// Whether it is used as an apostrophe.
pub fn is_apostrophe(c: char) -> bool {
    APOSTROPHES.contains(&c) || LOOKALIKES.contains(&c)
}

/// Replaces each apostrophe that the table lacks (`is_foreign`) with `apostrophe`. Single quotation
/// marks are kept. If the text `before` has opened a quotation, the mark in `dogs’` may close it,
/// and is treated as a quotation mark.
pub(super) fn respell_apostrophes(
    word: &str,
    before: &str,
    apostrophe: char,
    is_foreign: impl Fn(char) -> bool,
) -> String {
    let respell = |(at, c): (usize, char)| {
        let is_quote = || match c {
            _ if LOOKALIKES.contains(&c) => !is_inside(word, at, c),
            CLOSING_QUOTE if !has_letter_after(word, at, c) => {
                opens_quotation(&word[..at])
                    || opens_quotation(before)
                    || !word[..at].ends_with(char::is_alphanumeric)
            }
            _ => false,
        };
        if is_apostrophe(c) && is_foreign(c) && !is_quote() { apostrophe } else { c }
    };
    word.char_indices().map(respell).collect()
}

fn opens_quotation(text: &str) -> bool {
    text.rmatch_indices(OPENING_QUOTE).any(|(at, _)| !is_inside(text, at, OPENING_QUOTE))
}

fn has_letter_after(text: &str, at: usize, c: char) -> bool {
    text[at + c.len_utf8()..].starts_with(char::is_alphanumeric)
}

fn is_inside(text: &str, at: usize, c: char) -> bool {
    text[..at].ends_with(char::is_alphanumeric) && has_letter_after(text, at, c)
}

/// Removes the marks for which `is_dropped` is true, leaving a space where they separated two
/// words.
pub(super) fn drop_marks(word: &str, is_dropped: impl Fn(char) -> bool) -> String {
    let mut kept = String::with_capacity(word.len());
    let (mut rest, mut last_part) = (word.trim_start_matches(&is_dropped), "");
    while !rest.is_empty() {
        let from_part = rest.trim_start_matches(&is_dropped);
        let marks = &rest[..rest.len() - from_part.len()];
        let part;
        (part, rest) = from_part.split_at(from_part.find(&is_dropped).unwrap_or(from_part.len()));
        if separates_words(last_part, marks, part) {
            kept.push(' ');
        }
        kept.push_str(part);
        last_part = part;
    }
    kept
}

/// True for `ill-disposed` and `yes,sir`, and false for `o'clock`, `U.S.A`, `Ph.D` and `1,000`.
fn separates_words(before: &str, marks: &str, after: &str) -> bool {
    // A mark that the table lists, such as the apostrophe in `no,'` or `"'Tis`, is not a word by
    // itself.
    let is_word = |part: &str| part.contains(|c: char| !is_punctuation(c));
    let is_in_number = before.ends_with(char::is_numeric) && after.starts_with(char::is_numeric);
    let letters = |part: &str| part.chars().take_while(|&c| !is_apostrophe(c)).count();
    let is_inner = match marks {
        "." => is_in_number || letters(before) + letters(after) <= 3,
        "," => is_in_number,
        _ => marks.parse().is_ok_and(|mark| is_apostrophe(mark) || INNER_MARKS.contains(&mark)),
    };
    !before.is_empty() && is_word(after) && !is_inner
}
