//! What Python writes in place of JSON: `NaN` and `Infinity` from `json.dumps`, and the single
//! quotes, `True` and `None` of a printed dictionary.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A string in either quotes, or a bare word.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|[A-Za-z-]+"#).expect("a valid expression")
});
/// Within a string, an escape or a double quote.
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\\U([[:xdigit:]]{8})|\\.|""#).expect("a valid expression"));

/// Converts `text` to JSON, with null for non-finite numbers. Other syntax errors are left as they
/// are. No JSON5 parser takes `True`, `None` or `nan`.
pub(in crate::corpus) fn to_json(text: &str) -> Cow<'_, str> {
    TOKEN.replace_all(text, |token: &Captures<'_>| {
        match (token.get(1).or(token.get(2)), &token[0]) {
            (Some(string), _) => {
                format!("\"{}\"", ESCAPE.replace_all(string.as_str(), json_escape))
            }
            (_, word @ ("True" | "False")) => word.to_lowercase(),
            (_, "None" | "NaN" | "nan" | "Infinity" | "-Infinity" | "inf" | "-inf") => {
                "null".into()
            }
            (_, word) => word.into(),
        }
    })
}

fn json_escape(escape: &Captures<'_>) -> String {
    let wide =
        escape.get(1).and_then(|hex| char::from_u32(u32::from_str_radix(hex.as_str(), 16).ok()?));
    match &escape[0] {
        "\"" => r#"\""#.into(),
        r"\'" => "'".into(),
        r"\x" => r"\u00".into(),
        other => wide.map_or_else(|| other.into(), String::from),
    }
}
