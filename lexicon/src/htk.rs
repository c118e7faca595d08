//! HTK's strings: quotes, escapes and numbers, as in dictionaries and label files.

use std::borrow::Cow;

use encoding_rs::Encoding;

use crate::ErrorKind;

/// A field of a line, without its quotes but with its escapes.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    raw: &'a str,
    quoted: bool,
}

/// Splits a line into fields.
///
/// HTK lets a quoted string span lines, so an unescaped `'EM` consumes the text after it. Here a
/// quote counts only if it is closed at the end of a field on its own line.
pub fn split(mut line: &str) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        let first = line.chars().next()?;
        if matches!(first, '"' | '\'')
            && let Some(length) = find_unescaped(&line[1..], |c| c == first)
            && line[length + 2..].chars().next().is_none_or(char::is_whitespace)
            && !is_apostrophe(first, &line[1..=length])
        {
            let raw = &line[1..=length];
            line = &line[length + 2..];
            return Some(Field { raw, quoted: true });
        }
        let raw;
        (raw, line) =
            line.split_at(find_unescaped(line, char::is_whitespace).unwrap_or(line.len()));
        Some(Field { raw, quoted: false })
    })
}

/// HTK uses single quotes only around a label that starts with a double one. Others are
/// apostrophes, as in `'N'` or `'TIS THE DOGS'`.
fn is_apostrophe(quote: char, inside: &str) -> bool {
    quote == '\'' && !inside.starts_with('"')
}

fn find_unescaped(text: &str, is_end: impl Fn(char) -> bool) -> Option<usize> {
    let mut escaped = false;
    text.find(|c| {
        let found = !escaped && is_end(c);
        escaped = !escaped && c == '\\';
        found
    })
}

/// Whether HTK would parse `text` as a number if it had no quotes.
pub fn looks_numeric(text: &str) -> bool {
    let bytes = text.as_bytes();
    matches!(bytes.first(), Some(b'0'..=b'9' | b'+' | b'-'))
        && bytes.last().is_some_and(u8::is_ascii_digit)
        && bytes.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'+' | b'-' | b'e' | b'E'))
}

impl<'a> Field<'a> {
    /// A field that has been split off by other rules.
    pub fn unquoted(raw: &'a str) -> Self {
        Self { raw, quoted: false }
    }

    /// The field with its escapes undecoded.
    pub fn as_written(self) -> &'a str {
        self.raw
    }

    /// Whether HTK parses this field as a number, which it does even for `2020-01-02`.
    pub fn is_number(&self) -> bool {
        !self.quoted && looks_numeric(self.raw)
    }

    /// The numeric value, if the field is a valid, finite number.
    pub fn number(self) -> Option<f64> {
        self.is_number().then(|| self.raw.parse().ok().filter(|value: &f64| value.is_finite()))?
    }

    /// Decodes the escapes. A backslash followed by three octal digits is a byte in `encoding`, and
    /// a backslash followed by any other character is that character.
    ///
    /// # Errors
    /// Fails if the escaped bytes are not valid in `encoding`.
    pub fn text(self, encoding: &'static Encoding) -> Result<Cow<'a, str>, ErrorKind> {
        if !self.raw.contains('\\') {
            return Ok(self.raw.into());
        }
        // HTK never writes UTF-16, so such a file was converted later and its escapes are UTF-8.
        let encoding = encoding.output_encoding();
        let mut bytes = Vec::with_capacity(self.raw.len());
        let mut rest = self.raw;
        while let Some(first) = rest.chars().next() {
            if let [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] =
                rest.as_bytes()
            {
                bytes.push((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'));
                rest = &rest[4..];
                continue;
            }
            if first == '\\' && rest.len() > 1 {
                rest = &rest[1..];
            }
            let character;
            (character, rest) = rest.split_at(rest.ceil_char_boundary(1));
            bytes.extend_from_slice(&encoding.encode(character).0);
        }
        match encoding.decode_without_bom_handling_and_without_replacement(&bytes) {
            Some(text) => Ok(text.into_owned().into()),
            None => {
                Err(ErrorKind::BadEscapes { field: self.raw.into(), encoding: encoding.name() })
            }
        }
    }
}
