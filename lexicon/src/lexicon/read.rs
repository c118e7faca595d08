//! Parsers for the lexicon formats. A whole file is in one format.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::headwords::{Gaps, before_probability};
use super::{
    Lexicon, LexiconFormat, LexiconOptions, Pronunciation, WordFault, WordProblem, check_word,
};
use crate::symbols::is_marker;
use crate::{ErrorKind, Input, LineReader, Place, Result, htk};

/// A parsed line.
struct Entry<'a> {
    word: &'a str,
    probability: f64,
    units: &'a [Cow<'a, str>],
    /// The number of fields before the units.
    leading: usize,
}

pub(super) fn lexicon(path: &Path, options: &LexiconOptions) -> Result<Lexicon> {
    let format = options.lexicon_format.unwrap_or_default();
    let mut lines = LineReader::new(Input::open(path)?, options.lexicon_encoding.unwrap_or(UTF_8));
    let mut lexicon = Lexicon { path: Some(lines.input().path().clone()), ..Lexicon::default() };
    let mut gaps = Gaps::default();
    lines.peek_line().map_err(name_encoding_flag)?;
    let encoding = lines.encoding();
    while let Some(line) = lines.next_line().map_err(name_encoding_flag)? {
        let mut take = || {
            let text = line.text.trim();
            let has_probability = format == LexiconFormat::Prob;
            if let Some(headword) = has_probability.then(|| before_probability(text)).flatten() {
                lexicon.problems.push(headword, Some(line.place()), WordFault::HoldsSpace);
                return Ok(());
            }
            let fields = split(text, format, encoding)?;
            let Some(entry) = parse(&fields, format, line.text)? else { return Ok(()) };
            check_format(&entry, options.lexicon_format)?;
            if is_marker(entry.word) {
                lexicon.problems.push(entry.word, Some(line.place()), WordFault::Marker);
                return Ok(());
            }
            gaps.note(line.number, text, entry.leading, entry.units.len());
            let units = entry.units.iter().filter_map(|unit| options.edit(unit));
            let may_be_empty = format == LexiconFormat::Htk || !entry.units.is_empty();
            if may_be_empty && units.clone().next().is_none() {
                check_word(entry.word)?;
                lexicon.problems.push(entry.word, Some(line.place()), WordFault::NoUnits);
                return Ok(());
            }
            let kept = Pronunciation::new(entry.word, units, entry.probability)?;
            lexicon.entries.push(Pronunciation { line: Some(line.number), ..kept });
            Ok(())
        };
        take().map_err(|cause: ErrorKind| cause.at(line.place()))?;
    }
    let spaced = gaps.spaced_headwords(&lexicon.entries);
    lexicon.entries.retain(|e| spaced.binary_search_by_key(&e.line, |s| Some(s.line)).is_err());
    let place = |line| Place::Line(lines.input().path().clone(), line);
    for line in &spaced {
        lexicon.problems.push(&line.headword, Some(place(line.line)), WordFault::HoldsSpace);
    }
    lexicon.problems.sort_by_line();
    lexicon.entries = options.merge_edited(lexicon.entries);
    let Some(first) = lexicon.entries.first() else {
        let cause = |problem: &WordProblem| {
            let symbol = problem.word.clone();
            let cause = match problem.fault {
                WordFault::HoldsSpace => ErrorKind::SpaceInSymbol { symbol },
                WordFault::Marker => ErrorKind::Reserved { role: "a word", symbol },
                _ => return None,
            };
            Some(cause.at(problem.place.clone()?))
        };
        let empty = || ErrorKind::Empty("words").at(Place::file(path));
        return Err(lexicon.problems.iter().find_map(cause).unwrap_or_else(empty));
    };
    // A `1` on one line may be a phone, but a `1` on every line is a probability column.
    let opens_with_one = |entry: &Pronunciation| entry.joined_units().starts_with("1 ");
    if options.lexicon_format.is_none() && lexicon.len() > 1 && lexicon.iter().all(opens_with_one) {
        return Err(lexicon.error(first, looks_like("1", "a probability", "prob")));
    }
    Ok(lexicon)
}

fn name_encoding_flag(error: crate::Error) -> crate::Error {
    match (error.kind(), error.place()) {
        (&ErrorKind::Encoding { encoding }, Some(place)) => {
            ErrorKind::LexiconEncoding { encoding }.at(place.clone())
        }
        _ => error,
    }
}

fn split<'a>(
    line: &'a str,
    format: LexiconFormat,
    encoding: &'static Encoding,
) -> Result<Vec<Cow<'a, str>>, ErrorKind> {
    match format {
        LexiconFormat::Htk => {
            // HTK splits on any Unicode white space, which would turn half of this word into a
            // unit.
            match line.split_once([' ', '\t']) {
                Some((word, _)) if word.trim_end().contains(char::is_whitespace) => {
                    Err(ErrorKind::SpaceInSymbol { symbol: word.into() })
                }
                _ => htk::split(line).map(|field| field.text(encoding)).collect(),
            }
        }
        _ => Ok(line.split_ascii_whitespace().map(Cow::from).collect()),
    }
}

/// Returns `None` for a comment line.
fn parse<'a>(
    fields: &'a [Cow<'a, str>],
    format: LexiconFormat,
    line: &str,
) -> Result<Option<Entry<'a>>, ErrorKind> {
    let [word, rest @ ..] = fields else { return Ok(None) };
    let (word, numbers, units) = match format {
        LexiconFormat::Plain => (&**word, &[][..], rest),
        LexiconFormat::Prob if rest.is_empty() => {
            return Err(ErrorKind::syntax("a word, a probability and units", line.trim()));
        }
        LexiconFormat::Prob => (&**word, &rest[..1], &rest[1..]),
        LexiconFormat::Cmudict if word.starts_with(";;;") || word == "#" => return Ok(None),
        LexiconFormat::Cmudict => {
            let comment = rest.iter().position(|field| field.starts_with('#'));
            let word = without_variant_number(word).unwrap_or(word);
            (word, &[][..], &rest[..comment.unwrap_or(rest.len())])
        }
        LexiconFormat::Mfa => {
            let is_number = |field: &&Cow<'_, str>| *field == "1" || is_decimal(field);
            let (numbers, units) = rest.split_at(rest.iter().take(4).take_while(is_number).count());
            (&**word, numbers, units)
        }
        LexiconFormat::Htk => {
            let rest = &rest[usize::from(rest.first().is_some_and(|field| is_bracketed(field)))..];
            let count = usize::from(rest.first().is_some_and(|field| starts_like_number(field)));
            (&**word, &rest[..count], &rest[count..])
        }
    };
    let probability = numbers.first().map_or(Ok(1.0), |field| parse_probability(field))?;
    let leading = if format == LexiconFormat::Cmudict { 1 } else { fields.len() - units.len() };
    Ok(Some(Entry { word, probability, units, leading }))
}

fn parse_probability(field: &str) -> Result<f64, ErrorKind> {
    let probability = field.parse().ok().filter(|&value| value > 0.0 && value <= 1.0);
    probability.ok_or_else(|| ErrorKind::BadProbability { found: field.into() })
}

/// Rejects an entry that looks like a different lexicon format from the one being read.
fn check_format(entry: &Entry<'_>, chosen: Option<LexiconFormat>) -> Result<(), ErrorKind> {
    let Entry { word, units, .. } = *entry;
    let first = units.first().map_or("", |unit| unit);
    match chosen {
        Some(LexiconFormat::Plain) => Ok(()),
        Some(LexiconFormat::Mfa) if resembles_fraction(first) => {
            Err(ErrorKind::BadProbability { found: first.into() })
        }
        _ if is_decimal(first) || resembles_fraction(first) => {
            let several = units.get(1).is_some_and(|second| is_decimal(second));
            Err(looks_like(first, "a probability", if several { "mfa" } else { "prob" }))
        }
        None | Some(LexiconFormat::Cmudict | LexiconFormat::Mfa)
            if first == "[]" || (is_bracketed(first) && units.len() > 1) =>
        {
            Err(looks_like(first, "an output symbol", "htk"))
        }
        Some(_) => Ok(()),
        None if word.starts_with(";;;") => Err(looks_like(word, "a comment", "cmudict")),
        None if units.len() > 2 && units[1..units.len() - 1].contains(&"#".into()) => {
            Err(looks_like("#", "a comment", "cmudict"))
        }
        None if without_variant_number(word).is_some() => {
            Err(looks_like(word, "a numbered variant", "cmudict"))
        }
        None if has_escape(word) => Err(looks_like(word, "an escaped word", "htk")),
        None => Ok(()),
    }
}

fn looks_like(found: &str, what: &'static str, format: &'static str) -> ErrorKind {
    ErrorKind::OtherFormat { found: found.into(), what, format }
}

fn all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `READ` for `READ(2)`.
fn without_variant_number(word: &str) -> Option<&str> {
    let (stem, number) = word.strip_suffix(')')?.rsplit_once('(')?;
    (!stem.is_empty() && all_digits(number)).then_some(stem)
}

/// Whether `field` has a decimal point or a negative exponent, and so cannot be a phone.
fn is_decimal(field: &str) -> bool {
    field.starts_with(|c: char| c.is_ascii_digit())
        && !field.ends_with('.')
        && field.contains(['.', '-'])
        && field.parse::<f64>().is_ok()
}

/// A fraction in any spelling, such as `0,25`, `.25` or `25%`.
fn resembles_fraction(field: &str) -> bool {
    const MARKS: [char; 4] = ['.', ',', '．', '%'];
    field.contains(char::is_numeric)
        && field.contains(MARKS)
        && field.chars().all(|c| c.is_numeric() || MARKS.contains(&c) || "+-".contains(c))
}

fn starts_like_number(field: &str) -> bool {
    let unsigned = field.strip_prefix(['+', '-']).unwrap_or(field);
    unsigned.strip_prefix('.').unwrap_or(unsigned).starts_with(|c: char| c.is_ascii_digit())
}

fn is_bracketed(field: &str) -> bool {
    field.starts_with('[') && field.ends_with(']')
}

fn has_escape(word: &str) -> bool {
    word.starts_with("\\'")
        || word.starts_with("\\\"")
        || word.split('\\').skip(1).any(|rest| rest.get(..3).is_some_and(all_digits))
}
