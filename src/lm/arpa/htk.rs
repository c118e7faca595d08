//! What HTK's `HLStats` writes unlike other toolkits.

use std::borrow::Cow;

use ctcgraph_lexicon::htk::Field;
use encoding_rs::Encoding;

use crate::TextError;

pub(super) const ENTER: &str = "!ENTER";
pub(super) const EXIT: &str = "!EXIT";

/// What `word` stands for, if it is escaped.
///
/// A backslash may be a character of a word, and HTK can be told to write `<s>` too. So unless the
/// model `is_htks` for certain, only an escaped opening quote and escaped non-ASCII text count.
pub(super) fn unescape<'a>(
    word: &'a str,
    encoding: &'static Encoding,
    is_htks: bool,
) -> Result<Option<Cow<'a, str>>, TextError> {
    if !word.contains('\\') {
        return Ok(None);
    }
    let text = Field::unquoted(word).text(encoding);
    if is_htks {
        return text.map(Some);
    }
    let is_high_byte = |b: &[u8]| matches!(b, [b'\\', b'2' | b'3', b'0'..=b'7', b'0'..=b'7']);
    let looks_escaped = matches!(word.as_bytes(), [b'\\', b'\'' | b'"', ..])
        || word.as_bytes().windows(4).any(is_high_byte);
    Ok(text.ok().filter(|_| looks_escaped))
}
