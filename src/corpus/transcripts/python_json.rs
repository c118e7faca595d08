//! What Python writes in place of JSON: `NaN` and `Infinity` from `json.dumps`, and the single
//! quotes, `True` and `None` of a printed dictionary.

use std::str::Chars;

/// Converts `text` to JSON, with null for non-finite numbers. Other syntax errors are left as they
/// are.
pub(super) fn to_json(text: &str) -> String {
    let (mut json, mut chars) = (String::with_capacity(text.len()), text.chars());
    loop {
        let rest = chars.as_str();
        let word_len = rest.find(|c: char| !c.is_ascii_alphabetic() && c != '-');
        let (word, after) = rest.split_at(word_len.unwrap_or(rest.len()));
        json.push_str(match word {
            "True" => "true",
            "False" => "false",
            "None" | "NaN" | "nan" | "Infinity" | "-Infinity" | "inf" | "-inf" => "null",
            other => other,
        });
        chars = after.chars();
        match chars.next() {
            Some(quote @ ('"' | '\'')) => copy_string(&mut chars, quote, &mut json),
            Some(other) => json.push(other),
            None => return json,
        }
    }
}

fn copy_string(chars: &mut Chars<'_>, quote: char, json: &mut String) {
    json.push('"');
    while let Some(c) = chars.next() {
        match c {
            _ if c == quote => return json.push('"'),
            '"' => json.push_str("\\\""),
            '\\' => match chars.next() {
                Some('\'') => json.push('\''),
                Some('x') => json.push_str("\\u00"),
                Some('U') if let Some(wide) = code_point(chars.as_str()) => {
                    json.push(wide);
                    chars.nth(7);
                }
                escaped => json.extend([c].into_iter().chain(escaped)),
            },
            _ => json.push(c),
        }
    }
}

fn code_point(text: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(text.get(..8)?, 16).ok()?)
}
