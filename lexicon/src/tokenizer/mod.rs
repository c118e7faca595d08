//! Text to token ids.

mod decode;
mod description;
mod encode_pieces;
mod oov_counts;
mod prepare;
mod punctuation;
mod raw_text;
mod remedy;
mod spell_words;
mod speller;
mod spelling;
mod stored;
mod unknowns;
mod word;

use std::fmt;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::marks::WordMark;
use crate::pieces::{PieceModel, Splitter};
pub use decode::TokenPart;
use decode::Written;
use description::Description;
pub use oov_counts::Unknown;
pub use punctuation::{is_apostrophe, is_punctuation};
pub use raw_text::TextStyle;
use remedy::Adviser;
use speller::Speller;
pub(crate) use spelling::SpelledWord;
pub use unknowns::Unknowns;
pub(crate) use word::WordWriter;

use crate::interrupt::{check_interrupt, check_interrupt_at};
use crate::token_ids::{Flat, WordSpan, check_length};
use crate::{
    DelimiterAt, Label, ModelUnits, Place, Result, SentencePiece, SymbolTable, TokenIds,
    TokenizerOptions, Vocabulary, Whitespace,
};

/// Texts are split among threads in chunks of about this size. A single chunk is encoded on the
/// calling thread.
const CHUNK_BYTES: usize = 128 << 10;
/// The chunk size for word lookup and SentencePiece, which are much slower per byte.
const SLOW_CHUNK_BYTES: usize = 16 << 10;
/// Chunks are encoded in rounds, so that their memory is reused without new page faults.
const CHUNKS_PER_THREAD: usize = 8;

/// Entries of [`Tokenizer::shortcuts`] that are not ids.
pub(crate) const WHITE_SPACE: Label = Label::MAX;
const NO_SHORTCUT: Label = Label::MAX - 1;

/// Turns texts into the ids of a model's classes, and back. It is the one description of those
/// classes, which every search reads too.
///
/// A text is split into words on white space. Each word is normalized, case-converted and split into
/// units, and each unit is looked up in the table. The result never contains the blank or a
/// disambiguation symbol.
#[derive(Clone)]
pub struct Tokenizer {
    speller: Speller,
    description: Arc<Description>,
    /// Present if the units are marked pieces.
    splitter: Option<Splitter>,
    delimiter: Option<Label>,
    delimiter_between: Option<Label>,
    delimiter_after: Option<Label>,
    /// The fast path: the id of each of the first 65,536 code points, where it does not depend on
    /// context.
    shortcuts: Box<[Label]>,
    adviser: Adviser,
    /// Made on first use, since its shortcuts take a few milliseconds.
    for_raw_text: OnceLock<Box<Self>>,
    written: Arc<OnceLock<Written>>,
}

/// The warning of a table of pieces that has come without its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the table does not say how words are split into its pieces, so the longest are taken; for the \
     pieces that the model was trained on, name its SentencePiece model with --bpe"
)]
#[non_exhaustive]
#[doc(hidden)]
pub struct GuessedPieces;

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer")
            .field("symbols", &self.table().len())
            .field("blank", &self.blank())
            .field("options", &self.speller.options)
            .finish_non_exhaustive()
    }
}

impl Tokenizer {
    /// Makes a tokenizer for a [`SymbolTable`], a [`SentencePiece`] model or other [`ModelUnits`].
    /// Where `options` and the model's files are silent, the names of the tokens give the blank, the
    /// OOV symbol, the letter case, and the delimiter or the mark that parts words.
    ///
    /// # Errors
    /// Fails if no blank is found, if the tokens have two kinds of word marks, or if a symbol that
    /// `options` name is not in the table or is reserved.
    pub fn new(units: impl Into<ModelUnits>, options: &TokenizerOptions) -> Result<Self> {
        let units = units.into();
        let (description, table) = Description::of(&units, options)?;
        Self::described(table, description, units.pieces)
    }

    /// Makes a tokenizer that splits text with `model`, whose pieces have the ids that `table` gives.
    ///
    /// # Errors
    /// Fails as [`new`](Self::new) does.
    pub fn for_pieces(
        model: SentencePiece,
        table: SymbolTable,
        options: &TokenizerOptions,
    ) -> Result<Self> {
        Self::new(ModelUnits::from(table).with_pieces(model), options)
    }

    fn described(
        table: SymbolTable,
        description: Description,
        model: Option<PieceModel>,
    ) -> Result<Self> {
        let options = &description.options;
        let mut speller = Speller::new(table, options)?;
        if let Some(PieceModel::SentencePiece(model)) = &model {
            speller = speller.default_oov(model.unknown_piece());
        }
        let delimiter = options.delimiter.as_ref().map(|it| speller.special("the delimiter", it));
        let delimiter = delimiter.transpose()?;
        let splitter =
            options.word_mark.as_ref().filter(|_| description.splits_pieces).map(|mark| {
                let takes_longest = description.given.unit.is_some();
                Splitter::new(
                    model.filter(|_| !takes_longest),
                    speller.table(),
                    mark,
                    takes_longest,
                )
            });
        Ok(Self::assemble(speller, description.into(), delimiter, splitter))
    }

    /// Makes a tokenizer that gives the id of each word. A word with no pronunciation is out of
    /// vocabulary (OOV), and the default OOV symbol is the first of `<UNK>`, `<unk>` and `[UNK]`
    /// that has one.
    ///
    /// The table is the vocabulary's words, and the id 0 serves as the blank. The options' unit,
    /// blank and delimiter do not apply.
    ///
    /// # Errors
    /// Fails if the OOV word that `options` name is missing, is reserved or has no pronunciation.
    #[doc(hidden)]
    pub fn for_words(vocabulary: &Vocabulary, options: &TokenizerOptions) -> Result<Self> {
        let description = Description::of_words(vocabulary.words(), options);
        let speller = Speller::for_words(vocabulary, &description.options)?;
        let description = Description { frame_shift: vocabulary.frame_shift(), ..description };
        Ok(Self::assemble(speller, description.into(), None, None))
    }

    fn assemble(
        speller: Speller,
        description: Arc<Description>,
        delimiter: Option<Label>,
        splitter: Option<Splitter>,
    ) -> Self {
        let options = &speller.options;
        let shortcut = |c: char| match options.whitespace {
            Whitespace::Unicode if c.is_whitespace() => Some(WHITE_SPACE),
            Whitespace::SpaceTab if matches!(c, ' ' | '\t') => Some(WHITE_SPACE),
            _ if splitter.is_some() => None,
            _ => speller.shortcut(c),
        };
        let shortcuts = (0..=u32::from(u16::MAX))
            .map(|code| char::from_u32(code).and_then(shortcut).unwrap_or(NO_SHORTCUT))
            .collect();
        let at = |place| delimiter.filter(|_| options.delimiter_at.unwrap_or_default() == place);
        Self {
            delimiter_between: at(DelimiterAt::Between),
            delimiter_after: at(DelimiterAt::After),
            adviser: Adviser::new(&speller, splitter.clone()),
            speller,
            description,
            splitter,
            delimiter,
            shortcuts,
            for_raw_text: OnceLock::new(),
            written: Arc::default(),
        }
    }

    /// The token table.
    pub fn table(&self) -> &SymbolTable {
        self.speller.table()
    }

    /// The id of the blank.
    pub fn blank(&self) -> Label {
        self.speller.blank()
    }

    /// The id of the OOV symbol, if there is one.
    pub fn oov(&self) -> Option<Label> {
        self.speller.oov()
    }

    /// The id of the token that parts words, if there is one.
    pub fn delimiter(&self) -> Option<Label> {
        self.delimiter
    }

    /// The mark by which the pieces show where words end.
    pub fn word_mark(&self) -> &WordMark {
        self.description.options.word_mark.as_ref().unwrap_or(const { &WordMark::None })
    }

    /// The seconds from one frame of the model's scores to the next, if its files tell.
    pub fn frame_shift(&self) -> Option<f64> {
        self.description.frame_shift
    }

    /// Whether an option named the blank.
    #[doc(hidden)]
    pub fn has_named_blank(&self) -> bool {
        self.description.given.blank.is_some() || self.description.given.blank_id.is_some()
    }

    /// Each class that has the label of an earlier one, with that one.
    #[doc(hidden)]
    pub fn synonyms(&self) -> &[(Label, Label)] {
        &self.description.synonyms
    }

    /// The first class that has the label of `class`.
    #[doc(hidden)]
    pub fn canonical(&self, class: Label) -> Label {
        let found = self.synonyms().binary_search_by_key(&class, |&(repeat, _)| repeat);
        found.map_or(class, |at| self.synonyms()[at].1)
    }

    /// A warning if words are split into pieces that may not be those that the model was trained on.
    #[doc(hidden)]
    pub fn warning(&self) -> Option<GuessedPieces> {
        let is_guess = self.splitter.as_ref().is_some_and(|splitter| !splitter.is_exact());
        (is_guess && self.description.given.unit.is_none()).then_some(GuessedPieces)
    }

    /// Encodes a batch, on several threads if it is large, and counts the out-of-vocabulary (OOV)
    /// units.
    ///
    /// Locations, in the counts and in errors, are [`Place::Text`].
    ///
    /// # Errors
    /// Fails if a text contains the blank symbol or exceeds 2 GiB, or if the SentencePiece model
    /// fails. An OOV unit is an error with [`OnOov::Error`](crate::OnOov), and with [`OnOov::Map`](crate::OnOov) if there is no
    /// OOV symbol.
    pub fn encode<T: AsRef<str> + Sync>(&self, texts: &[T]) -> Result<(TokenIds, Unknowns)> {
        let bytes: usize = texts.iter().map(|text| text.as_ref().len()).sum();
        let is_slow = self.splitter.is_some() || self.speller.spells_words();
        let chunk_bytes = if is_slow { SLOW_CHUNK_BYTES } else { CHUNK_BYTES };
        let chunk_len = texts.len().div_ceil(bytes / chunk_bytes + 1);
        if chunk_len == texts.len() || rayon::current_num_threads() == 1 {
            let (flat, unknowns) = self.encode_chunk(texts, 0)?;
            return Ok((flat.finish(), unknowns));
        }
        let (mut flat, mut unknowns) = (self.flat_for(texts.len(), bytes), Unknowns::default());
        let chunks: Vec<_> = (0..).step_by(chunk_len).zip(texts.chunks(chunk_len)).collect();
        for round in chunks.chunks(CHUNKS_PER_THREAD * rayon::current_num_threads()) {
            let encoded: Vec<_> = round
                .par_iter()
                .inspect(|_| check_interrupt())
                .map(|&(first, texts)| self.encode_chunk(texts, first))
                .collect();
            for chunk in encoded {
                let (chunk, chunk_unknowns) = chunk?;
                flat.append(&chunk);
                unknowns.merge(chunk_unknowns, |place| place);
            }
        }
        Ok((flat.finish(), unknowns))
    }

    fn flat_for(&self, texts: usize, bytes: usize) -> Flat {
        Flat::with_capacity(self.blank(), texts, bytes / 3, bytes / 8, bytes)
    }

    fn encode_chunk<T: AsRef<str>>(&self, texts: &[T], first: usize) -> Result<(Flat, Unknowns)> {
        let bytes = texts.iter().map(|text| text.as_ref().len()).sum();
        let mut flat = self.flat_for(texts.len(), bytes);
        let mut unknowns = Unknowns::new(self.speller.spells_words(), self.adviser.clone());
        for (index, text) in (first..).zip(texts) {
            check_interrupt_at(index - first + 1);
            let text = text.as_ref();
            check_length(text.len())?;
            match &self.splitter {
                Some(splitter) => {
                    self.encode_in_pieces(splitter, text, index, &mut flat, &mut unknowns)
                }
                None => self.encode_text(text, index, &mut flat, &mut unknowns),
            }?;
        }
        Ok((flat, unknowns))
    }

    fn encode_text(
        &self,
        text: &str,
        index: usize,
        flat: &mut Flat,
        unknowns: &mut Unknowns,
    ) -> Result<()> {
        let target_start = flat.ids.len();
        let mut chars = text.char_indices().map(|(offset, c)| (offset, self.shortcut(c)));
        while let Some((offset, first_id)) = chars.find(|&(_, id)| id != WHITE_SPACE) {
            let ids = &mut flat.ids;
            let previous_end = ids.len();
            if let Some(delimiter) = self.delimiter_between.filter(|_| ids.len() > target_start) {
                ids.push(delimiter);
            }
            let word_start = ids.len();

            // Use the fast path optimistically, and redo the word if a character had no entry.
            let mut complete = first_id != NO_SHORTCUT;
            let mut end = text.len();
            ids.push(first_id);
            for (at, id) in chars.by_ref() {
                if id == WHITE_SPACE {
                    end = at;
                    break;
                }
                complete &= id != NO_SHORTCUT;
                ids.push(id);
            }
            if complete {
                unknowns.known += (ids.len() - word_start) as u64;
            } else {
                ids.truncate(word_start);
                let (word, place) = (&text[offset..end], Place::Text { index, offset });
                WordWriter { tokenizer: self, word, place, start: word_start, ids, unknowns }
                    .spell(&text[..offset])?;
            }

            let mut tokens = word_start..ids.len();
            if tokens.is_empty() {
                ids.truncate(previous_end);
                tokens = previous_end..previous_end;
            } else if let Some(delimiter) = self.delimiter_after {
                ids.push(delimiter);
            }
            flat.words.push(WordSpan {
                bytes: offset as u32..end as u32,
                tokens: (tokens.start - target_start) as u32..(tokens.end - target_start) as u32,
            });
        }
        flat.end_target(text);
        Ok(())
    }

    fn shortcut(&self, c: char) -> Label {
        self.shortcuts.get(c as usize).copied().unwrap_or(NO_SHORTCUT)
    }
}
