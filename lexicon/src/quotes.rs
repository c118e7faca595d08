//! Telling straight single quotation marks from apostrophes.

/// An apostrophe starts these, as in 'tis.
const ELIDED: [&str; 11] =
    ["tis", "twas", "twill", "twere", "twould", "em", "til", "cause", "n", "t", "s"];

/// The offsets of those `'` in `text` that open or close a quotation.
pub fn straight_quotes(text: &str) -> Vec<usize> {
    let (mut quotes, mut open) = (Vec::new(), None);
    let has_small_letters = text.contains('\'') && text.contains(char::is_lowercase);
    for (at, _) in text.match_indices('\'') {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let word = after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let follows_word = before.ends_with(char::is_alphanumeric);
        if !word.is_empty()
            && !follows_word
            && !ELIDED.iter().any(|it| it.eq_ignore_ascii_case(word))
        {
            // A quotation may go on past this text, and then its capital letter shows it.
            let is_capitalized = word.starts_with(char::is_uppercase) && has_small_letters;
            quotes.extend(is_capitalized.then_some(at));
            open = Some((at, is_capitalized));
        } else if word.is_empty()
            && (open.is_some() || before.ends_with(['.', ',', '?', '!', ';', ':']))
        {
            quotes.extend(open.take().filter(|it| !it.1).map(|it| it.0).into_iter().chain([at]));
        }
    }
    quotes.sort_unstable();
    quotes
}
