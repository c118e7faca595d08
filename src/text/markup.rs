//! What is written but need not be spoken: tags, notes, labels and marks.

use std::ops::Range;

use regex::Regex;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// Brackets that are further apart are more likely two strays.
const MAX_NOTE_BYTES: usize = 1000;

macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("it is valid"));
        &*PATTERN
    }};
}
pub(super) use pattern;

fn spans<'a>(
    text: &'a str,
    starts: &[char],
    pattern: fn() -> &'static Regex,
) -> impl Iterator<Item = Range<usize>> + use<'a> {
    // Most texts have none, and then need not compile the pattern.
    let found = text.contains(starts).then(|| pattern().find_iter(text));
    found.into_iter().flatten().map(|found| found.range())
}

/// HTML's and the subtitle formats' tags, such as `<i>` and `{\an8}`, and rows of stars.
pub(super) fn tags(text: &str) -> impl Iterator<Item = Range<usize>> {
    spans(text, &['<', '{', '&', '*'], || {
        pattern!(
            r#"(?x) </? [A-Za-z][A-Za-z0-9.:-]* (\s+ [A-Za-z-]+ = ("[^"<>]*" | [^\s<>]+))* \s*/?>
                | <(v|lang) [\ .] [^<>\n]* > | <[0-9][0-9:.]*> | \{ (\\|[A-Za-z]:) [^{}\n]* \}
                | &(nbsp|lrm|rlm|lt|gt|quot); | \*(\s*\*)+"#
        )
    })
}

/// Notes in square brackets, which are seldom read.
pub(super) fn notes(text: &str) -> impl Iterator<Item = Range<usize>> {
    spans(text, &['[', '【'], || pattern!(r"\[[^\[\]]*\]|【[^【】]*】"))
        .filter(|span| span.len() <= MAX_NOTE_BYTES)
}

/// A few words in round brackets, which often are.
pub(super) fn asides(text: &str) -> impl Iterator<Item = Range<usize>> {
    spans(text, &['(', '（'], || pattern!(r"[(（][^()（）]{1,40}[)）]"))
}

/// The end of a speaker's name, an utterance id or a timestamp that starts `line`.
pub(super) fn label(line: &str) -> Option<usize> {
    let start = &line[..line.floor_char_boundary(80)];
    let first = start.split_whitespace().next()?;
    let is_id = first.contains(|c: char| c.is_ascii_digit())
        && first.trim_end_matches(['.', ',']).len() == first.len()
        && (first.trim_matches('_').contains('_')
            || first.matches(['-', ':']).count() > 1
            || first.len() > 3 && first.starts_with(|c: char| c.is_ascii_alphabetic()));
    let first_end = start.len() - start.trim_start().len() + first.len();
    let name = || {
        pattern!(
            r"(?x)^ [\s>*_-]* ([\[(]? [0-9]+ (:[0-9]+)+ [0-9.,]* [\])]? \s+)? [*_]*
            ( \p{Lu}[\w.'’-]* (\ ((van|von|de|der|da|di|of)\ )? [\p{Lu}0-9][\w.'’-]*){0,3}
              (\ [\[(] [^()\[\]]* [\])])? [*_]* : [*_]* (\s|$)
            | \p{Han}{1,4} [:：] )"
        )
    };
    match start.contains([':', '：']).then(|| name().find(start)).flatten() {
        Some(name) => Some(name.as_str().trim_end().len()),
        None => (is_id || matches!(first, "Q." | "A.")).then_some(first_end),
    }
}

/// The label of each line of `text`, and a heading in capitals that has run into its first sentence.
pub(super) fn labels(text: &str) -> impl Iterator<Item = Range<usize>> {
    let start = |line: &str| super::offset(line, text);
    let capitals =
        text.find(char::is_lowercase).and_then(|at| text[..at].strip_suffix(char::is_uppercase));
    let heading = capitals
        .filter(|it| it.ends_with(' ') && it.split_whitespace().count() > 1 && it.len() > 6);
    let own = text.lines().filter_map(move |line| Some(start(line)..start(line) + label(line)?));
    own.chain(heading.map(|it| 0..it.trim_end().len()))
}

/// Whether `c` may be left out of a word without changing its sounds much: a vowel point, a stress
/// mark, a footnote mark, an invisible character, Arabic's tatweel, or a sign such as ♪.
pub(super) fn is_ornament(c: char) -> bool {
    use GeneralCategory::{EnclosingMark, Format, ModifierSymbol, NonspacingMark, OtherSymbol};
    match c {
        '<' | '>' | '|' | '~' | '^' | '`' | 'ـ' | '¹' | '²' | '³' | '⁰' | '⁴'..='⁹' => {
            true
        }
        '°' | '№' | '℃' | '\0'..='\x7f' => false,
        _ => matches!(
            c.general_category(),
            NonspacingMark | EnclosingMark | Format | ModifierSymbol | OtherSymbol
        ),
    }
}

/// `text` without the parts that lie in `spans`, which are in order. Their offsets count from `origin`.
pub(super) fn without(text: &str, origin: usize, spans: &[Range<usize>]) -> String {
    let is_kept = |&(at, _): &(usize, char)| {
        let next = spans.get(spans.partition_point(|span| span.end <= origin + at));
        next.is_none_or(|span| origin + at < span.start)
    };
    text.char_indices().filter(is_kept).map(|(_, c)| c).collect()
}

/// The text of a subtitle's cue.
pub(crate) fn without_tags(text: &str) -> String {
    without_tags_but(text, |_| false)
}

pub(crate) fn without_tags_but(text: &str, is_kept: impl Fn(&str) -> bool) -> String {
    let is_dropped = |tag: &str| tag.starts_with(['<', '{']) && !is_kept(tag);
    let spans: Vec<_> = tags(text).filter(|span| is_dropped(&text[span.clone()])).collect();
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&nbsp;", " "),
        ("&lrm;", ""),
        ("&rlm;", ""),
        ("&amp;", "&"),
    ];
    entities
        .iter()
        .fold(without(text, 0, &spans), |text, (entity, plain)| text.replace(entity, plain))
}

/// False for a cue such as `[door slams]` or `♪`.
pub(crate) fn has_speech(text: &str) -> bool {
    let text = without_tags(text);
    let text = without(&text, 0, &notes(&text).collect::<Vec<_>>());
    without(&text, 0, &asides(&text).collect::<Vec<_>>()).contains(char::is_alphanumeric)
}
