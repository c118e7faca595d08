//! The peculiarities of ARPA files that HTK's `HLStats` writes.

use std::borrow::Cow;

use ctcgraph_lexicon::htk::Field;
use encoding_rs::Encoding;

use crate::TextError;

pub(in crate::lm) const ENTER: &str = "!ENTER";
pub(in crate::lm) const EXIT: &str = "!EXIT";

/// The unescaped form of `word`, or `None` if it is not escaped.
///
/// A backslash may be a character of a word, and HTK can be told to write `<s>` too. So unless the
/// model is known to come from HTK, only an escaped opening quote and escaped non-ASCII text are
/// treated as escapes.
pub(in crate::lm) fn unescape<'a>(
    word: &'a str,
    encoding: &'static Encoding,
    is_htk_model: bool,
) -> Result<Option<Cow<'a, str>>, TextError> {
    if !word.contains('\\') {
        return Ok(None);
    }
    let text = Field::unquoted(word).text(encoding);
    if is_htk_model {
        return text.map(Some);
    }
    let is_high_byte = |b: &[u8]| matches!(b, [b'\\', b'2' | b'3', b'0'..=b'7', b'0'..=b'7']);
    let looks_escaped = matches!(word.as_bytes(), [b'\\', b'\'' | b'"', ..])
        || word.as_bytes().windows(4).any(is_high_byte);
    Ok(text.ok().filter(|_| looks_escaped))
}
