//! Abbreviations whose full stop ends no sentence.

/// These come before a name or a phrase.
const BEFORE_WORDS: [&str; 27] = [
    "mr", "mrs", "ms", "messrs", "dr", "prof", "st", "mt", "ft", "rev", "hon", "gen", "col",
    "capt", "lt", "sgt", "gov", "sen", "mme", "mlle", "sr", "sra", "vs", "cf", "e.g", "i.e", "z.b",
];
/// These come before a number, and may otherwise end a sentence.
const BEFORE_NUMBERS: [&str; 23] = [
    "no", "nos", "nr", "vol", "ch", "fig", "p", "pp", "art", "sec", "ca", "approx", "jan", "feb",
    "mar", "apr", "jun", "jul", "aug", "sep", "sept", "oct", "nov",
];

/// Whether the sentence goes on after `word`, which ends with a full stop, if `next` follows.
pub(super) fn continues(word: &str, next: char) -> bool {
    let word = word.trim_start_matches(|c: char| !c.is_alphanumeric()).trim_end_matches('.');
    let is_among = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(word));
    // "I" is more often the pronoun, or a chapter's number.
    let is_initial = |letter: &str| letter.parse().is_ok_and(char::is_uppercase) && letter != "I";
    is_among(&BEFORE_WORDS)
        || next.is_numeric() && is_among(&BEFORE_NUMBERS)
        || word.split('.').all(is_initial)
}
