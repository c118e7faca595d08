//! English abbreviations: those whose full stop ends no sentence, and how they are spoken.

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

/// A form with a full stop needs it, since it is a common word without.
#[rustfmt::skip]
const SPOKEN: &[(&str, &str)] = &[
    ("mr", "mister"), ("mrs", "missus|misses"), ("ms", "miz|miss"), ("messrs", "messieurs|messers"),
    ("dr", "doctor|drive"), ("prof", "professor"), ("st", "saint|street"), ("mt", "mount"),
    ("rev", "reverend"), ("hon", "honorable"), ("gen", "general"), ("col", "colonel"),
    ("capt", "captain"), ("lt", "lieutenant"), ("sgt", "sergeant"), ("gov", "governor"),
    ("sen", "senator"), ("jr", "junior"), ("sr", "senior"), ("esq", "esquire"), ("mme", "madame"),
    ("ave", "avenue"), ("rd", "road"), ("co", "company"), ("ltd", "limited"), ("inc", "incorporated"),
    ("dept", "department"), ("no.", "number"), ("vol", "volume"), ("ch.", "chapter"), ("fig.", "figure"),
    ("p.", "page"), ("pp", "pages"), ("vs", "versus"), ("etc", "et cetera"), ("approx", "approximately"),
    ("e.g", "e g|for example"), ("i.e", "i e|that is"), ("a.m", "a m"), ("p.m", "p m"), ("pm", "p m"),
    ("ok", "okay"), ("jan.", "january"), ("feb", "february"), ("mar.", "march"), ("apr", "april"),
    ("aug", "august"), ("sep", "september"), ("sept", "september"), ("oct", "october"),
    ("nov", "november"), ("dec", "december"), ("km", "kilometers"), ("cm", "centimeters"),
    ("mm", "millimeters"), ("kg", "kilograms|kilos"), ("mg", "milligrams"), ("lb", "pounds|pound"),
    ("lbs", "pounds"), ("oz", "ounces"), ("ft", "feet|foot|fort"), ("mph", "miles per hour|miles an hour"),
    ("&", "and"), ("%", "percent|per cent"), ("@", "at"), ("#", "number"), ("+", "plus"),
    ("=", "equals"), ("×", "times|by"), ("§", "section"),
];

/// The ways to say `word`, which has no punctuation around it but a full stop.
pub(super) fn spoken<'a>(word: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let bare = word.trim_end_matches('.');
    let is_it =
        |written: &str| written.eq_ignore_ascii_case(word) || written.eq_ignore_ascii_case(bare);
    SPOKEN
        .iter()
        .find(|(written, _)| is_it(written))
        .into_iter()
        .flat_map(|(_, all)| all.split('|'))
}
