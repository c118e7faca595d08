//! From tokens back to words.

use std::ops::Range;

use foldhash::HashMap;

use super::RecognizedWord;
use crate::{Label, SymbolTable};

/// How SentencePiece starts a word or, in some models, ends one.
const WORD_MARK: char = '▁';
/// UTF-8 has neither this byte nor the one before it.
const BOUNDARY_BYTE: u8 = 0xff;

/// Words are separated by a delimiter token and by SentencePiece's `▁`.
#[derive(Clone)]
pub(crate) struct Detokenizer {
    tokens: SymbolTable,
    delimiter: Option<Label>,
    has_pieces: bool,
    /// The parts of each token as bytes, since an n-best list spells each token many times.
    written: HashMap<Label, Vec<u8>>,
}

/// A part of what a token writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part<'a> {
    Boundary,
    Text(&'a str),
    /// SentencePiece may spell a character as several `<0xNN>`.
    Byte(u8),
}

/// One token of a result.
pub(crate) struct TimedToken {
    pub(crate) id: Label,
    pub(crate) span: Range<usize>,
    /// Whether a word boundary that no token marks comes before it.
    pub(crate) starts_word: bool,
    pub(crate) probability: Option<f32>,
}

impl Detokenizer {
    /// The delimiter defaults to a space or `<space>`.
    pub(crate) fn new(tokens: SymbolTable, delimiter: Option<Label>) -> Self {
        let delimiter = delimiter.or(tokens.id(" ")).or(tokens.id("<space>"));
        let has_pieces = tokens.iter().any(|(symbol, _)| symbol.contains(WORD_MARK));
        let detokenizer = Self { tokens, delimiter, has_pieces, written: HashMap::default() };
        let bytes = |part| match part {
            Part::Boundary => vec![BOUNDARY_BYTE],
            Part::Text(text) => text.into(),
            Part::Byte(byte) => vec![byte.min(BOUNDARY_BYTE - 1)],
        };
        let write = |(_, id)| (id, detokenizer.parts(id).flat_map(bytes).collect());
        Self { written: detokenizer.tokens.iter().map(write).collect(), ..detokenizer }
    }

    pub(crate) fn tokens(&self) -> &SymbolTable {
        &self.tokens
    }

    /// Whether no token marks word boundaries, as in Chinese.
    pub(crate) fn is_unspaced(&self) -> bool {
        self.delimiter.is_none() && !self.has_pieces
    }

    pub(super) fn parts(&self, token: Label) -> impl Iterator<Item = Part<'_>> {
        let is_delimiter = Some(token) == self.delimiter;
        let name = self.tokens.symbol(token).filter(|_| !is_delimiter).unwrap_or_default();
        let texts = name.split(|c| self.has_pieces && c == WORD_MARK).enumerate();
        let parts = texts.flat_map(|(index, text)| {
            let part = byte_piece(text).filter(|_| self.has_pieces).map(Part::Byte);
            [(index > 0).then_some(Part::Boundary), part.or(Some(Part::Text(text)))]
        });
        let parts = parts.flatten().filter(|&part| part != Part::Text(""));
        parts.chain(is_delimiter.then_some(Part::Boundary))
    }

    pub(crate) fn words(&self, tokens: impl Iterator<Item = TimedToken>) -> Vec<RecognizedWord> {
        let (mut words, mut word) = (Vec::new(), UnfinishedWord::default());
        for TimedToken { id, span, starts_word, probability } in tokens {
            let written = self.written.get(&id).map_or(&[][..], |bytes| bytes);
            for (index, bytes) in written.split(|&byte| byte == BOUNDARY_BYTE).enumerate() {
                if index > 0 || starts_word {
                    words.extend(word.take());
                }
                word.append(bytes, &span, probability);
            }
        }
        words.extend(word.take());
        words
    }
}

#[derive(Default)]
struct UnfinishedWord {
    bytes: Vec<u8>,
    span: Range<usize>,
    confidence: Option<f32>,
}

impl UnfinishedWord {
    fn append(&mut self, bytes: &[u8], span: &Range<usize>, probability: Option<f32>) {
        if self.bytes.is_empty() {
            (self.span, self.confidence) = (span.clone(), probability);
        } else if !bytes.is_empty() {
            self.span.end = span.end;
            self.confidence = self.confidence.zip(probability).map(|(a, b)| a * b);
        }
        self.bytes.extend(bytes);
    }

    fn take(&mut self) -> Option<RecognizedWord> {
        let word = (!self.bytes.is_empty()).then(|| RecognizedWord {
            word: String::from_utf8_lossy(&self.bytes).into_owned(),
            span: Some(self.span.clone()),
            confidence: self.confidence,
        });
        self.bytes.clear();
        word
    }
}

fn byte_piece(piece: &str) -> Option<u8> {
    u8::from_str_radix(piece.strip_prefix("<0x")?.strip_suffix('>')?, 16).ok()
}
