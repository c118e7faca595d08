//! SentencePiece subword models, such as BPE and unigram.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use sentencepiece_rs::SentencePieceProcessor;

use super::part::Part;
use crate::{ErrorKind, Input, Label, Place, Result, SymbolTable};

/// The mark that a model puts in place of a space.
const WORD_MARK: char = '▁';
/// A model of 250,000 pieces has 5 MB.
const MAX_MODEL_BYTES: usize = 64 << 20;

/// A SentencePiece model, for [`ModelUnits::with_pieces`](crate::ModelUnits::with_pieces). A clone shares the storage.
#[derive(Clone)]
pub struct SentencePiece {
    processor: Arc<SentencePieceProcessor>,
    bytes: Arc<[u8]>,
    table: SymbolTable,
    marks_word_ends: bool,
}

impl fmt::Debug for SentencePiece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SentencePiece").field("pieces", &self.table.len()).finish_non_exhaustive()
    }
}

impl SentencePiece {
    /// Reads a `.model` file.
    ///
    /// # Errors
    /// Fails if the file cannot be read, or as [`from_bytes`](Self::from_bytes) does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let at_file = |cause: ErrorKind| cause.at(Place::file(&path));
        let mut bytes = Vec::new();
        let mut input = Input::open(&path)?.take(MAX_MODEL_BYTES as u64 + 1);
        input.read_to_end(&mut bytes).map_err(|error| at_file(error.into()))?;
        Self::from_bytes(&bytes).map_err(|error| at_file(error.into_parts().1))
    }

    /// Takes the contents of a `.model` file.
    ///
    /// # Errors
    /// Fails if `bytes` are not a valid model, repeat a piece, or exceed 64 MiB.
    #[doc(hidden)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_MODEL_BYTES {
            return Err(ErrorKind::beyond("the model", MAX_MODEL_BYTES, "bytes").into());
        }
        let processor = SentencePieceProcessor::from_serialized_model(bytes).map_err(unusable)?;
        let pieces = processor.model().pieces().iter().map(|piece| &*piece.piece);
        let table = SymbolTable::from_symbols(pieces)?;
        let marks_word_ends =
            processor.normalize("a b").is_ok_and(|text| text.ends_with(WORD_MARK));
        Ok(Self { table, marks_word_ends, processor: processor.into(), bytes: bytes.into() })
    }

    /// The pieces, with the model's ids.
    pub fn table(&self) -> &SymbolTable {
        &self.table
    }

    /// The contents of its `.model` file.
    #[doc(hidden)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The model's OOV piece.
    pub(crate) fn unknown_piece(&self) -> &str {
        &self.processor.model().pieces()[self.processor.unk_id()].piece
    }

    /// The model's own ids for `text`. Unlike a [`Tokenizer`](crate::Tokenizer), it returns the blank's id if the
    /// text contains the blank piece.
    ///
    /// # Errors
    /// Fails if the model cannot encode the text, which means that the model is damaged.
    pub fn encode(&self, text: &str) -> Result<Vec<Label>> {
        let ids = self.processor.encode_to_ids(text).map_err(unusable)?;
        Ok(ids.into_iter().map(|id| id as Label).collect())
    }

    pub(super) fn cut(&self, text: &str) -> Result<Vec<String>, ErrorKind> {
        self.processor.encode(text).map_err(unusable)
    }

    /// Whether `▁` ends words, as in a model trained to treat white space as a suffix.
    pub(crate) fn marks_word_ends(&self) -> bool {
        self.marks_word_ends
    }

    /// The bytes of normalised text, other than spaces, that `piece` stands for.
    fn length_of_piece(&self, piece: &str) -> usize {
        let is_byte = piece.starts_with("<0x")
            && self.processor.model().is_byte(self.processor.piece_to_id(piece));
        if is_byte { 1 } else { length_without_spaces(piece) }
    }

    fn length_of_word(&self, word: &str) -> Result<usize, ErrorKind> {
        Ok(length_without_spaces(&self.processor.normalize(word).map_err(unusable)?))
    }
}

fn length_without_spaces(text: &str) -> usize {
    text.split(WORD_MARK).map(str::len).sum()
}

fn unusable(error: sentencepiece_rs::Error) -> ErrorKind {
    ErrorKind::SentencePiece(error.to_string())
}

impl SentencePiece {
    /// The special tokens and pieces of `parts`, each with the index of the word in which it starts.
    /// The model sees all the text between special tokens at once, since its pieces may span words.
    pub(super) fn units_of(&self, parts: &[(usize, Part<'_>)]) -> Result<Vec<(usize, String)>> {
        let mut units = Vec::new();
        for run in parts.chunk_by(|a, b| matches!((&a.1, &b.1), (Part::Text(_), Part::Text(_)))) {
            if let [(position, Part::Tag(tag))] = run {
                units.push((*position, tag.to_string()));
                continue;
            }
            let texts: Vec<&str> = run.iter().map(|(_, part)| part.as_str()).collect();
            let mut pieces = self.cut(&texts.join(" "))?.into_iter().peekable();
            let (mut spelled, mut word_end) = (0, 0);
            for (at, (position, part)) in run.iter().enumerate() {
                word_end = match at + 1 == run.len() {
                    true => usize::MAX,
                    false => word_end + self.length_of_word(part.as_str())?,
                };
                let ends_word =
                    |piece: &str| self.marks_word_ends && length_without_spaces(piece) == 0;
                while let Some(piece) =
                    pieces.next_if(|piece| spelled < word_end || ends_word(piece))
                {
                    spelled += self.length_of_piece(&piece);
                    units.push((*position, piece));
                }
            }
        }
        Ok(units)
    }
}
