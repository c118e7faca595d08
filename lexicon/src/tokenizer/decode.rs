//! Token ids to text.

use std::ops::Range;

use super::Tokenizer;
use crate::marks::{BYTE_LEVEL_MARK, PIECE_MARK, is_printable};
use crate::{Label, WordMark, is_tag, is_unspaced_script};

/// UTF-8 has neither this byte nor the one before it.
const BOUNDARY: u8 = 0xff;

/// A part of what a token writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenPart {
    /// The start or the end of a word.
    Boundary,
    /// Letters, or a tag such as `<unk>`.
    Text(String),
    /// A part of a character.
    Byte(u8),
}

/// What each token writes, as bytes, by its position in the table.
#[derive(Clone, Default)]
pub(super) struct Written {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Tokenizer {
    /// The text that `ids` spell, with one space between words. It undoes [`encode`](Self::encode),
    /// as far as the model can write that text. If no token marks words, each token is one.
    pub fn decode(&self, ids: &[Label]) -> String {
        let words = self.words(ids.iter().map(|&id| (id, self.is_unspaced())));
        words.into_iter().map(|(word, _)| word).collect::<Vec<_>>().join(" ")
    }

    /// Whether no token marks word boundaries, as in Chinese.
    #[doc(hidden)]
    pub fn is_unspaced(&self) -> bool {
        self.delimiter.is_none() && *self.word_mark() == WordMark::None
    }

    /// Each word of `tokens`, with the positions of the tokens that write it. A token that is paired
    /// with `true` starts a word, though nothing marks that.
    #[doc(hidden)]
    pub fn words(
        &self,
        tokens: impl Iterator<Item = (Label, bool)>,
    ) -> Vec<(String, Range<usize>)> {
        let written = self.written.get_or_init(|| self.write_all());
        let (mut words, mut word, mut span) = (Vec::new(), Vec::new(), 0..0);
        let mut end_word = |word: &mut Vec<u8>, span: &Range<usize>| {
            if !word.is_empty() {
                words.push((String::from_utf8_lossy(word).into_owned(), span.clone()));
                word.clear();
            }
        };
        for (position, (id, starts_word)) in tokens.enumerate() {
            let bytes =
                self.table().position(id).map(|row| written.ends[row]..written.ends[row + 1]);
            let parts = written.bytes[bytes.unwrap_or_default()].split(|&byte| byte == BOUNDARY);
            for (index, bytes) in parts.enumerate() {
                if index > 0 || starts_word {
                    end_word(&mut word, &span);
                }
                if !bytes.is_empty() {
                    span = if word.is_empty() { position } else { span.start }..position + 1;
                    word.extend(bytes);
                }
            }
        }
        end_word(&mut word, &span);
        words
    }

    fn write_all(&self) -> Written {
        let mut written = Written { bytes: Vec::new(), ends: vec![0] };
        for (_, id) in self.table().iter() {
            for part in self.parts(id) {
                match part {
                    TokenPart::Boundary => written.bytes.push(BOUNDARY),
                    TokenPart::Text(text) => written.bytes.extend(text.bytes()),
                    TokenPart::Byte(byte) => written.bytes.push(byte.min(BOUNDARY - 1)),
                }
            }
            written.ends.push(written.bytes.len());
        }
        written
    }

    /// What `token` writes. That is nothing for the blank, and for an id that the table lacks.
    #[doc(hidden)]
    pub fn parts(&self, token: Label) -> Vec<TokenPart> {
        use TokenPart::{Boundary, Byte, Text};
        let (token, mark) = (self.canonical(token), self.word_mark());
        let Some(name) = self.table().symbol(token).filter(|_| token != self.blank()) else {
            return Vec::new();
        };
        let (is_marked, text) = mark.strip(name).map_or((false, name), |text| (true, text));
        let text = Text(text.into());
        let mut parts = match (mark, byte_piece(name)) {
            _ if Some(token) == self.delimiter => vec![Boundary],
            (WordMark::None, _) => vec![text],
            (_, Some(byte)) => vec![Byte(byte)],
            _ if mark.text() == BYTE_LEVEL_MARK && !is_tag(name) => parts_of_bytes(name),
            // A piece may span words.
            _ if mark.text() == PIECE_MARK => name
                .split(PIECE_MARK)
                .flat_map(|text| [Boundary, Text(text.into())])
                .skip(1)
                .collect(),
            (WordMark::Start(_), _) if is_marked => vec![Boundary, text],
            (WordMark::End(_), _) if is_marked => vec![text, Boundary],
            (WordMark::JoinLeft(_), _) if !is_marked && !name.starts_with(is_unspaced_script) => {
                vec![Boundary, text]
            }
            (WordMark::JoinRight(_), _) if !is_marked && !name.ends_with(is_unspaced_script) => {
                vec![text, Boundary]
            }
            _ => vec![text],
        };
        parts.retain(|part| *part != Text(String::new()));
        parts
    }
}

/// SentencePiece may spell a character as several `<0xNN>`.
fn byte_piece(piece: &str) -> Option<u8> {
    u8::from_str_radix(piece.strip_prefix("<0x")?.strip_suffix('>')?, 16).ok()
}

fn parts_of_bytes(name: &str) -> Vec<TokenPart> {
    let byte = |c: char| match u32::from(c) {
        code @ ..256 => Some(code as u8),
        code => (0..=u8::MAX).filter(|&byte| !is_printable(byte)).nth(code as usize - 256),
    };
    let (bytes, mut parts) = (name.chars().filter_map(byte).collect::<Vec<_>>(), Vec::new());
    for (index, word) in bytes.split(u8::is_ascii_whitespace).enumerate() {
        parts.extend((index > 0).then_some(TokenPart::Boundary));
        for chunk in word.utf8_chunks() {
            parts.push(TokenPart::Text(chunk.valid().into()));
            parts.extend(chunk.invalid().iter().copied().map(TokenPart::Byte));
        }
    }
    parts
}
