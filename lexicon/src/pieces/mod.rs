//! Splitting words into subword pieces.

mod hugging_face;
mod longest;
mod part;
mod sentence_piece;

use std::sync::{Arc, OnceLock};

use crate::marks::{PIECE_MARK, WordMark};
pub(crate) use hugging_face::HuggingFace;
use longest::LongestMatch;
pub(crate) use part::{Part, words_in};
pub use sentence_piece::SentencePiece;

use crate::{Result, SymbolTable};

/// The model's own way to split words.
#[derive(Clone, Debug)]
pub(crate) enum PieceModel {
    SentencePiece(SentencePiece),
    HuggingFace(HuggingFace),
}

impl PieceModel {
    pub(super) fn word_mark(&self) -> Option<WordMark> {
        match self {
            Self::SentencePiece(model) if model.marks_word_ends() => {
                Some(WordMark::End(PIECE_MARK.into()))
            }
            Self::SentencePiece(_) => Some(WordMark::Start(PIECE_MARK.into())),
            Self::HuggingFace(model) => model.word_mark(),
        }
    }
}

/// Splits words by the model if there is one, and else by the table alone. A clone shares the storage.
#[derive(Clone)]
pub(super) struct Splitter {
    pub(super) model: Option<PieceModel>,
    by_table: LongestMatch,
    /// The BPE model that the order of the table gives, if it does. A search never needs it.
    recovered: Arc<OnceLock<Option<HuggingFace>>>,
}

impl Splitter {
    /// With `takes_longest`, no model is recovered from the table.
    pub(super) fn new(
        model: Option<PieceModel>,
        table: &SymbolTable,
        mark: &WordMark,
        takes_longest: bool,
    ) -> Self {
        let recovered = if takes_longest { None.into() } else { OnceLock::new() };
        Self { model, by_table: LongestMatch::new(table, mark), recovered: recovered.into() }
    }

    fn tokenizer(&self) -> Option<&HuggingFace> {
        let LongestMatch { table, mark, .. } = &self.by_table;
        match &self.model {
            Some(PieceModel::HuggingFace(model)) => Some(model),
            Some(PieceModel::SentencePiece(_)) => None,
            None => self.recovered.get_or_init(|| HuggingFace::recover_bpe(table, mark)).as_ref(),
        }
    }

    /// Whether these are known to be the pieces that the model was trained on. WordPiece itself takes
    /// the longest match.
    pub(super) fn is_exact(&self) -> bool {
        self.model.is_some()
            || matches!(self.by_table.mark, WordMark::JoinLeft(_))
            || self.tokenizer().is_some()
    }

    /// The pieces of prepared text. What no piece spells is one too.
    pub(super) fn split(&self, text: &str, starts_text: bool) -> Result<Vec<String>> {
        if let Some(PieceModel::SentencePiece(model)) = &self.model {
            return Ok(model.cut(text)?);
        }
        let mut pieces = Vec::new();
        for word in words_in(text) {
            let is_first = starts_text && pieces.is_empty();
            match self.tokenizer() {
                Some(model) => model.split(word, is_first, &mut pieces)?,
                None => self.by_table.split(word, is_first, &mut pieces),
            }
        }
        Ok(pieces)
    }

    /// The special tokens and pieces of `parts`, each with the index of its word.
    pub(crate) fn units_of(&self, parts: &[(usize, Part<'_>)]) -> Result<Vec<(usize, String)>> {
        if let Some(PieceModel::SentencePiece(model)) = &self.model {
            return model.units_of(parts);
        }
        let mut units = Vec::new();
        for (position, part) in parts {
            let pieces = match part {
                Part::Tag(tag) => vec![tag.to_string()],
                Part::Text(text) => self.split(text, units.is_empty())?,
            };
            units.extend(pieces.into_iter().map(|piece| (*position, piece)));
        }
        Ok(units)
    }
}
