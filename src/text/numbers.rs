//! The ways in which English says a number. The audio chooses among them, so a wrong one costs little.

use num2words::Num2Words;
use regex::Captures;

use super::abbreviations;
use super::markup::pattern;

/// A word with several numbers keeps so many of their combinations.
const MAX_READINGS: usize = 64;
const MAX_WORD_BYTES: usize = 48;
/// Each sign, with its unit and the plural of a hundredth.
const CURRENCIES: [(char, &str, &str); 4] = [
    ('$', "dollar", "cents"),
    ('£', "pound", "pence"),
    ('€', "euro", "cents"),
    ('¥', "yen", "sen"),
];
const SCALES: [&str; 4] = ["thousand", "million", "billion", "trillion"];
/// After these, a single letter may be a Roman numeral.
const NUMBERED: [&str; 8] = ["chapter", "part", "book", "act", "scene", "volume", "section", "war"];

/// The readings of a word that has digits, is a Roman numeral, or scales a sum of money.
pub(super) fn readings(word: &str, before: &str) -> Vec<String> {
    if word.len() > MAX_WORD_BYTES {
        return Vec::new();
    } else if word.contains(|c: char| c.is_ascii_digit()) {
        return with_digits(word);
    }
    let bare = word.trim_end_matches('.');
    if let Some((_, unit, _)) = CURRENCIES.iter().find(|(sign, ..)| before.starts_with(*sign)) {
        return SCALES.contains(&bare).then(|| format!("{bare} {unit}s")).into_iter().collect();
    }
    let is_numbered = || NUMBERED.iter().any(|name| name.eq_ignore_ascii_case(before));
    let value = roman(bare).filter(|_| bare.len() > 1 || is_numbered());
    value.map_or(Vec::new(), |value| [cardinals(value), ordinals(value)].concat())
}

fn with_digits(word: &str) -> Vec<String> {
    let number = pattern!(
        r"([$£€¥])?([0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:([.:/])([0-9]+))?((?i-u:st|nd|rd|th|'?s)\b|’s|[%°¢])?"
    );
    let between = |text: &str| {
        let others = match text {
            "-" | "–" | "−" => vec!["to", "minus"],
            "x" => vec!["by"],
            "am" => vec!["a m"],
            _ => abbreviations::spoken(text).collect(),
        };
        let own = if text.contains(char::is_alphanumeric) { text } else { "" };
        Vec::from_iter([own].into_iter().chain(others).map(String::from))
    };
    let (mut all, mut done) = (vec![String::new()], 0);
    for found in number.captures_iter(word) {
        let span = found.get_match().range();
        all = joined(&joined(&all, &between(&word[done..span.start])), &of_number(&found));
        done = span.end;
    }
    joined(&all, &between(&word[done..]))
}

fn of_number(found: &Captures<'_>) -> Vec<String> {
    let [sign, whole, mark, part, suffix] =
        [1, 2, 3, 4, 5].map(|at| found.get(at).map_or("", |it| it.as_str()));
    let value = |digits: &str| {
        digits.replace(',', "").parse::<u64>().ok().filter(|&it| it < 10_u64.pow(15))
    };
    let (Some(first), second) = (value(whole), value(part).unwrap_or(0)) else {
        return spelled(whole);
    };
    let plain = match mark {
        "" => wholes(whole, first),
        "." => [decimals(first, part), pairs(first, second)].concat(),
        ":" => times(first, second),
        _ => fractions(first, second),
    };
    match (CURRENCIES.iter().find(|it| sign.starts_with(it.0)), &*suffix.to_lowercase()) {
        (Some(&(_, unit, hundredths)), _) => {
            let units = [format!("{unit}s"), unit.into()];
            let sums = joined(&cardinals(first), &units[usize::from(first == 1)..][..1]);
            let change = joined(&cardinals(second), &[hundredths, ""]);
            let exact = match (part.len(), first, second) {
                (2, _, 0) => sums,
                (2, 0, _) => change,
                (2, ..) => joined(&joined(&sums, &["and", ""]), &change),
                _ => Vec::new(),
            };
            [exact, joined(&plain, &units), plain].concat()
        }
        (_, "st" | "nd" | "rd" | "th") => ordinals(first),
        (_, "s" | "'s" | "’s") => plain.iter().map(|words| plural(words)).collect(),
        (_, "%") => joined(&plain, &["percent", "per cent"]),
        (_, "°") => joined(&plain, &["degrees"]),
        (_, "¢") => joined(&plain, &["cents"]),
        // A day of the month.
        _ if mark.is_empty() && first <= 31 => [plain, ordinals(first)].concat(),
        _ => plain,
    }
}

/// Each of `starts` followed by each of `ends`.
fn joined(starts: &[impl AsRef<str>], ends: &[impl AsRef<str>]) -> Vec<String> {
    let join = |start: &str, end: &str| format!("{start} {end}").trim().to_owned();
    let all = starts
        .iter()
        .flat_map(|start| ends.iter().map(move |end| join(start.as_ref(), end.as_ref())));
    all.take(MAX_READINGS).collect()
}

fn words(number: Num2Words) -> String {
    number.to_words().unwrap_or_default().replace('-', " ")
}

fn cardinal(value: u64) -> String {
    words(Num2Words::new(value))
}

/// With and without "and", and with "a" for a leading "one".
fn cardinals(value: u64) -> Vec<String> {
    let usual = cardinal(value);
    let british = SCALES.iter().fold(usual.replace("hundred ", "hundred and "), |text, scale| {
        text.replace(&format!("and {scale}"), scale)
    });
    let mut all = vec![usual.replace(" and ", " "), usual, british.replace("and and", "and")];
    all.dedup();
    let with_article: Vec<_> =
        all.iter().filter_map(|it| Some(format!("a {}", it.strip_prefix("one ")?))).collect();
    [all, with_article].concat()
}

fn ordinals(value: u64) -> Vec<String> {
    let ordinal = words(Num2Words::new(value).ordinal());
    let last = ordinal.rsplit(' ').next().unwrap_or_default();
    let own = |cardinal: &String| format!("{}{last}", cardinal.trim_end_matches(|c| c != ' '));
    joined(&["", "the"], &cardinals(value).iter().map(own).collect::<Vec<_>>())
}

/// As a quantity, as a year, in hundreds, and digit by digit.
fn wholes(digits: &str, value: u64) -> Vec<String> {
    let mut all = cardinals(value);
    let (hundreds, rest) = (value / 100, value % 100);
    if (1..100).contains(&hundreds) && rest > 0 {
        all.extend(pairs(hundreds, rest));
    }
    if (11..100).contains(&hundreds) {
        let ends =
            if rest > 0 { joined(&["", "and"], &[cardinal(rest)]) } else { vec![String::new()] };
        all.extend(joined(&[cardinal(hundreds) + " hundred"], &ends));
    }
    let is_code = !digits.contains(',') && (digits.len() > 1 || value == 0);
    [all, if is_code { spelled(digits) } else { Vec::new() }].concat()
}

/// "Nineteen oh five", or "ten thirty".
fn pairs(first: u64, second: u64) -> Vec<String> {
    let zero: &[&str] = if second < 10 { &["oh", "o", ""] } else { &[""] };
    joined(&joined(&[cardinal(first)], zero), &[cardinal(second)])
}

fn spelled(digits: &str) -> Vec<String> {
    let names: Vec<_> =
        digits.chars().filter_map(|c| Some(cardinal(c.to_digit(10)?.into()))).collect();
    let mut all = vec![names.join(" "), names.join(" ").replace("zero", "oh")];
    all.dedup();
    all
}

fn decimals(whole: u64, digits: &str) -> Vec<String> {
    let starts =
        if whole == 0 { ["zero", "", "nought"].map(String::from).into() } else { cardinals(whole) };
    joined(&joined(&starts, &["point"]), &spelled(digits))
}

/// A time of day, or a ratio.
fn times(hour: u64, minute: u64) -> Vec<String> {
    let [this, next] = [hour + 11, hour].map(|before| [cardinal(before % 12 + 1)]);
    let others = match minute {
        0 => [joined(&this, &["o'clock", ""]), joined(&[cardinal(hour)], &["hundred"])].concat(),
        15 => joined(&["quarter past", "a quarter past"], &this),
        30 => joined(&["half past"], &this),
        45 => joined(&["quarter to", "a quarter to"], &next),
        _ => joined(&joined(&[cardinal(minute)], &["past", "minutes past"]), &this),
    };
    [pairs(hour, minute), others, vec![format!("{} to {}", cardinal(hour), cardinal(minute))]]
        .concat()
}

fn fractions(above: u64, below: u64) -> Vec<String> {
    let part = match below {
        2 => "half".into(),
        4 => "quarter".into(),
        _ => words(Num2Words::new(below).ordinal()),
    };
    let own = match above {
        1 => joined(&["one", "a", "and a", ""], &[part]),
        _ => joined(&joined(&["", "and"], &[cardinal(above)]), &[part + "s"]),
    };
    [own, joined(&joined(&[cardinal(above)], &["", "over"]), &[cardinal(below)])].concat()
}

fn plural(words: &str) -> String {
    words.strip_suffix('y').map_or_else(|| format!("{words}s"), |stem| format!("{stem}ies"))
}

fn roman(word: &str) -> Option<u64> {
    let digit = |c| Some([1, 5, 10, 50, 100]["IVXLC".find(c)?]);
    let digits: Vec<i64> = word.chars().map(digit).collect::<Option<_>>()?;
    let signed = |(at, &digit): (usize, &i64)| {
        if digits.get(at + 1) > Some(&digit) { -digit } else { digit }
    };
    let is_valid =
        !word.is_empty() && pattern!("^C{0,3}(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})$").is_match(word);
    is_valid.then(|| digits.iter().enumerate().map(signed).sum::<i64>().unsigned_abs())
}
