//! A `tokenizer.json`, through Hugging Face's own library.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Value, json};
use tokenizers::EncodeOptions;

use crate::marks::{BYTE_LEVEL_MARK, PIECE_MARK, is_spoken};
use crate::{ErrorKind, Label, LineReader, Place, Result, SymbolTable, WordMark, is_tag};

/// The library sizes arrays by the largest id.
const MAX_ID: usize = 1 << 22;
/// No vocabulary has this character of the last private-use plane.
const UNKNOWN_TEXT: &str = "\u{10fffd}";

/// A clone shares the storage.
#[derive(Clone)]
pub(crate) struct HuggingFace(Arc<Model>);

struct Model {
    tokenizer: tokenizers::Tokenizer,
    json: String,
    table: SymbolTable,
    mark: Option<WordMark>,
    letters: HashSet<char>,
    on_unknown: OnUnknown,
}

/// What the model does with a character that no piece has.
#[derive(PartialEq)]
enum OnUnknown {
    Writes(Label),
    SpellsBytes,
    Drops,
}

impl fmt::Debug for HuggingFace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HuggingFace").field("pieces", &self.0.table.len()).finish_non_exhaustive()
    }
}

fn unusable(error: impl fmt::Display) -> ErrorKind {
    ErrorKind::TokenizerJson(error.to_string())
}

impl HuggingFace {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let json = LineReader::open(path)?.into_text(LineReader::MAX_LINE_BYTES)?;
        Self::parse(json).map_err(|error| error.into_parts().1.at(Place::file(path)))
    }

    pub(crate) fn parse(json: String) -> Result<Self> {
        let fields: Value = serde_json::from_str(&json).map_err(unusable)?;
        let listed = fields["model"]["vocab"].as_object().into_iter().flat_map(|ids| ids.values());
        let added =
            fields["added_tokens"].as_array().into_iter().flatten().map(|token| &token["id"]);
        if listed.chain(added).any(|id| id.as_u64() > Some(MAX_ID as u64)) {
            return Err(ErrorKind::beyond("the vocabulary", MAX_ID, "ids").into());
        }
        let tokenizer = tokenizers::from_str(&json).map_err(unusable)?;
        let table = SymbolTable::from_pairs(tokenizer.get_vocab(true))?;
        let declared = |field: &Value| field.as_str().filter(|it| !it.is_empty()).map(String::from);
        let mark = (declared(&fields["model"]["continuing_subword_prefix"])
            .map(WordMark::JoinLeft))
        .or(declared(&fields["model"]["end_of_word_suffix"]).map(WordMark::End))
        .or(declared(&fields["decoder"]["replacement"]).map(WordMark::Start));
        let letters =
            table.iter().filter(|(piece, _)| !is_tag(piece)).flat_map(|(piece, _)| piece.chars());
        let letters = letters.collect();
        let mut model =
            Model { tokenizer, json, table, mark, letters, on_unknown: OnUnknown::Drops };
        model.on_unknown = match model.ids(UNKNOWN_TEXT).unwrap_or_default()[..] {
            [_, _, _, _, ..] => OnUnknown::SpellsBytes,
            [.., last] if model.table.symbol(last).is_some_and(is_tag) => OnUnknown::Writes(last),
            _ => OnUnknown::Drops,
        };
        Ok(Self(model.into()))
    }

    /// SentencePiece numbers the pieces of a BPE model in the order of their merges, and the
    /// characters last. So a table in that order is the whole model.
    pub(super) fn recover_bpe(table: &SymbolTable, mark: &WordMark) -> Option<Self> {
        let spoken: Vec<_> = table.tokens().filter(|(piece, _)| is_spoken(piece)).collect();
        let merged = spoken.iter().take_while(|(piece, _)| piece.chars().nth(1).is_some()).count();
        let (merged, letters) = spoken.split_at(merged);
        let has_layout = *mark == WordMark::Start(PIECE_MARK.into())
            && letters.iter().all(|(piece, _)| piece.chars().count() == 1);
        let mut merges = Vec::new();
        for &(piece, id) in has_layout.then_some(merged)? {
            let halves = piece.char_indices().skip(1).map(|(at, _)| piece.split_at(at));
            let halves = halves.filter(|(a, b)| table.id(a).and(table.id(b)).is_some());
            let is_earlier = |half: &str| half.chars().count() == 1 || table.id(half) < Some(id);
            halves.clone().find(|(a, b)| is_earlier(a) && is_earlier(b))?;
            merges.extend(halves);
        }
        let pieces = spoken.iter().map(|&(piece, _)| piece).chain(["<unk>"]);
        let vocab: serde_json::Map<_, _> =
            pieces.zip(0..).map(|(piece, id)| (piece.into(), id.into())).collect();
        let spaces = json!({"type": "Metaspace", "replacement": PIECE_MARK, "prepend_scheme": "always", "split": true});
        let model = json!({"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "vocab": vocab, "merges": merges});
        Self::parse(json!({"version": "1.0", "pre_tokenizer": spaces, "model": model}).to_string())
            .ok()
    }

    pub(crate) fn table(&self) -> &SymbolTable {
        &self.0.table
    }

    pub(crate) fn json(&self) -> &str {
        &self.0.json
    }

    /// The mark that the file declares.
    pub(crate) fn word_mark(&self) -> Option<WordMark> {
        self.0.mark.clone()
    }

    /// Appends the pieces of `word`. In place of the unknown token comes the text that it stands for.
    pub(super) fn split(&self, word: &str, is_first: bool, pieces: &mut Vec<String>) -> Result<()> {
        let Model { table, letters, on_unknown, .. } = &*self.0;
        // A byte-level model has no mark but the space itself.
        let needs_space = !is_first
            && *on_unknown == OnUnknown::SpellsBytes
            && table.id(BYTE_LEVEL_MARK).is_some()
            && table.id(PIECE_MARK).is_none();
        let ids = if needs_space { self.0.ids(&format!(" {word}")) } else { self.0.ids(word) }?;
        let mut unknown = word.split(|c| letters.contains(&c)).filter(|run| !run.is_empty());
        for id in ids {
            let text = match *on_unknown == OnUnknown::Writes(id) {
                true => unknown.next(),
                false => None,
            };
            pieces.extend(text.or(table.symbol(id)).map(String::from));
        }
        if *on_unknown == OnUnknown::Drops {
            pieces.extend(unknown.map(String::from));
        }
        Ok(())
    }
}

impl Model {
    fn ids(&self, text: &str) -> Result<Vec<Label>, ErrorKind> {
        let (options, mut tokens) = (EncodeOptions::no_specials().without_truncation(), Vec::new());
        self.tokenizer.encode_into(text, &options, &mut tokens).map_err(unusable)?;
        Ok(tokens.into_iter().map(|token| token.id()).collect())
    }
}
