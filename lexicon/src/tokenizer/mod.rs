//! Text to token ids.

mod model_settings;
mod oov_counts;
mod options;
mod pieces;
mod prepare;
mod punctuation;
mod raw_text;
mod remedy;
mod speller;
mod spelling;
mod unknowns;
mod word;

use std::fmt;
use std::sync::OnceLock;

use rayon::prelude::*;

pub use model_settings::ModelSettings;
pub use options::{Case, DelimiterAt, OnOov, Punctuation, TokenizerOptions, Unit, Whitespace};
pub use pieces::SentencePiece;
use remedy::Adviser;
use speller::Speller;
pub(crate) use spelling::SpelledWord;
pub use unknowns::{Unknown, Unknowns};
use word::WordWriter;

use crate::interrupt::{check_interrupt, check_interrupt_at};
use crate::token_ids::{Flat, WordSpan, check_length};
use crate::{Label, Place, Result, SymbolTable, TokenIds, Vocabulary};

/// Texts are split among threads in chunks of about this size. A single chunk is encoded on the
/// calling thread.
const CHUNK_BYTES: usize = 128 << 10;
/// The chunk size for word lookup and SentencePiece, which are much slower per byte.
const SLOW_CHUNK_BYTES: usize = 16 << 10;
/// Chunks are encoded in rounds, so that their memory is reused without new page faults.
const CHUNKS_PER_THREAD: usize = 8;

/// Entries of [`Tokenizer::shortcuts`] that are not ids.
const WHITE_SPACE: Label = Label::MAX;
const NO_SHORTCUT: Label = Label::MAX - 1;

/// Turns texts into the ids of a token table.
///
/// A text is split into words on white space. Each word is normalized, case-converted and split into
/// units, and each unit is looked up in the table. The result never contains the blank or a
/// disambiguation symbol.
#[derive(Clone)]
pub struct Tokenizer {
    speller: Speller,
    /// If present, this model splits the text into pieces.
    model: Option<SentencePiece>,
    delimiter_between: Option<Label>,
    delimiter_after: Option<Label>,
    /// The fast path: the id of each of the first 65,536 code points, where it does not depend on
    /// context.
    shortcuts: Box<[Label]>,
    adviser: Adviser,
    /// Made on first use, since its shortcuts take a few milliseconds.
    for_raw_text: OnceLock<Box<Self>>,
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer")
            .field("symbols", &self.table().len())
            .field("blank", &self.blank())
            .field("options", &self.speller.options)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

impl Tokenizer {
    /// Makes a tokenizer for `table`.
    ///
    /// # Errors
    /// Fails if no blank is found, or if a symbol that `options` name is not in the table or is
    /// reserved.
    pub fn new(table: SymbolTable, options: &TokenizerOptions) -> Result<Self> {
        let speller = Speller::new(table, options)?;
        let delimiter = options.delimiter.as_ref().map(|it| speller.special("the delimiter", it));
        let delimiter = delimiter.transpose()?;
        Ok(Self::with_delimiter(speller, delimiter))
    }

    /// Makes a tokenizer whose units are the BPE or unigram pieces of `model`, with the ids that
    /// `table` gives them. That is usually [`SentencePiece::table`]. Pieces mark word starts
    /// themselves, so the options' unit and delimiter do not apply.
    ///
    /// # Errors
    /// Fails if no blank is found, or if the blank or OOV symbol that `options` name is not in the
    /// table or is reserved.
    pub fn for_pieces(
        model: SentencePiece,
        table: SymbolTable,
        options: &TokenizerOptions,
    ) -> Result<Self> {
        let speller = Speller::new(table, options)?.default_oov(model.unknown_piece());
        let adviser = Adviser::new(&speller, Some(&model));
        Ok(Self { model: Some(model), adviser, ..Self::with_delimiter(speller, None) })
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
    pub fn for_words(vocabulary: &Vocabulary, options: &TokenizerOptions) -> Result<Self> {
        Ok(Self::with_delimiter(Speller::for_words(vocabulary, options)?, None))
    }

    fn with_delimiter(speller: Speller, delimiter: Option<Label>) -> Self {
        let options = &speller.options;
        let shortcut = |c: char| match options.whitespace {
            Whitespace::Unicode if c.is_whitespace() => Some(WHITE_SPACE),
            Whitespace::SpaceTab if matches!(c, ' ' | '\t') => Some(WHITE_SPACE),
            _ => speller.shortcut(c),
        };
        let shortcuts = (0..=u32::from(u16::MAX))
            .map(|code| char::from_u32(code).and_then(shortcut).unwrap_or(NO_SHORTCUT))
            .collect();
        let is_after = options.delimiter_at == Some(DelimiterAt::After);
        Self {
            delimiter_between: delimiter.filter(|_| !is_after),
            delimiter_after: delimiter.filter(|_| is_after),
            adviser: Adviser::new(&speller, None),
            speller,
            model: None,
            shortcuts,
            for_raw_text: OnceLock::new(),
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

    /// The SentencePiece model, if the units are its pieces.
    pub fn model(&self) -> Option<&SentencePiece> {
        self.model.as_ref()
    }

    /// Encodes a batch, on several threads if it is large, and counts the out-of-vocabulary (OOV)
    /// units.
    ///
    /// Locations, in the counts and in errors, are [`Place::Text`].
    ///
    /// # Errors
    /// Fails if a text contains the blank symbol or exceeds 2 GiB, or if the SentencePiece model
    /// fails. An OOV unit is an error with [`OnOov::Error`], and with [`OnOov::Map`] if there is no
    /// OOV symbol.
    pub fn encode<T: AsRef<str> + Sync>(&self, texts: &[T]) -> Result<(TokenIds, Unknowns)> {
        let bytes: usize = texts.iter().map(|text| text.as_ref().len()).sum();
        let is_slow = self.model.is_some() || self.speller.spells_words();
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
            match &self.model {
                Some(model) => self.encode_with_model(model, text, index, &mut flat, &mut unknowns),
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
