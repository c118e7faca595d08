//! A model's folder, as Hugging Face's Transformers saves it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::ModelUnits;
use super::frame_shift::{Features, Subsampling};
use crate::pieces::HuggingFace;
use crate::symbols::{Builder, FAIRSEQ_SPECIALS};
use crate::{DelimiterAt, ErrorKind, Label, LineReader, Place, Result, SymbolTable, WordMark};

pub(super) const TOKENIZER: &str = "tokenizer.json";
const ADDED_TOKENS: &str = "added_tokens.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// The first of these that a folder has lists its classes.
const TABLES: [&str; 9] = [
    "vocab.json",
    TOKENIZER,
    "alphabet.json",
    "units.txt",
    "dict.ltr.txt",
    "alphabet.txt",
    // It comes after a toolkit's own table, since `hlg` and `lang` may write one beside that.
    "tokens.txt",
    "tokenizer.model",
    "vocab.txt",
];

/// `tokenizer_config.json`, or `special_tokens_map.json`, which has a subset of its keys.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenizerConfig {
    pad_token: Option<Token>,
    unk_token: Option<Token>,
    word_delimiter_token: Option<Token>,
    target_lang: Option<String>,
    tokenizer_class: Option<String>,
    added_tokens_decoder: BTreeMap<Label, Token>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Plain(String),
    Described { content: String },
}

impl From<Token> for String {
    fn from((Token::Plain(content) | Token::Described { content }): Token) -> Self {
        content
    }
}

/// `config.json`.
#[derive(Default, Deserialize)]
struct ModelConfig {
    vocab_size: Option<Label>,
    blank_token_id: Option<Label>,
    /// It is the blank of Transformers' CTC losses.
    pad_token_id: Option<Label>,
    #[serde(flatten)]
    subsampling: Subsampling,
}

/// `processor_config.json`.
#[derive(Default, Deserialize)]
struct ProcessorConfig {
    blank_token: Option<Token>,
    feature_extractor: Option<Features>,
}

/// `table` is the file that lists the classes, if it is not to be looked for.
pub(super) fn read(
    folder: &Path,
    table: Option<&Path>,
    language: Option<&str>,
) -> Result<ModelUnits> {
    let mut config: TokenizerConfig = read_if_present(&folder.join(TOKENIZER_CONFIG))?;
    let special: TokenizerConfig = read_if_present(&folder.join("special_tokens_map.json"))?;
    let model: ModelConfig = read_if_present(&folder.join("config.json"))?;
    let processor: ProcessorConfig = read_if_present(&folder.join("processor_config.json"))?;
    let features = match processor.feature_extractor {
        Some(features) => features,
        None => read_if_present(&folder.join("preprocessor_config.json"))?,
    };
    let language = language.or(config.target_lang.as_deref());
    let found = || TABLES.iter().map(|name| folder.join(name)).find(|path| path.exists());
    let path = table
        .map(Into::into)
        .or_else(found)
        .ok_or_else(|| ErrorKind::NoTable.at(Place::file(folder)))?;
    let mut units = ModelUnits::read_file(&path, language)?;
    let has_pieces = WordMark::of(&units.table).is_ok_and(|mark| mark != WordMark::None);
    if has_pieces && units.pieces.is_none() && folder.join(TOKENIZER).exists() {
        units = units.with_tokenizer(HuggingFace::read(&folder.join(TOKENIZER))?);
    }
    let added = std::mem::take(&mut config.added_tokens_decoder);
    let table = outputs(&units.table, added, folder, model.vocab_size, language.is_some())?;

    let role = |named: Option<Token>, mapped: Option<Token>| {
        named.into_iter().chain(mapped).map(String::from).find(|symbol| table.id(symbol).is_some())
    };
    let id = |symbol: Option<String>| table.id(&symbol?);
    let padding = id(role(config.pad_token, special.pad_token));
    // With a table for each language, the configuration is that of the language that was saved last.
    let configured_padding = model.pad_token_id.filter(|&id| {
        let is_spoken = table.symbol(id).is_some_and(super::is_spoken);
        padding.is_none() || !(is_spoken || language.is_some())
    });
    let blank = model.blank_token_id.or(id(role(processor.blank_token, None)));
    // Models from fairseq, such as wav2vec2, HuBERT and MMS, were trained with a delimiter after the
    // last word.
    let is_fairseqs = FAIRSEQ_SPECIALS.iter().all(|name| table.id(name).is_some_and(|id| id < 4));
    Ok(ModelUnits {
        blank: blank.or(configured_padding).or(padding).or(units.blank),
        oov: role(config.unk_token, special.unk_token),
        delimiter: role(config.word_delimiter_token, special.word_delimiter_token),
        delimiter_at: is_fairseqs.then_some(DelimiterAt::After),
        takes_phones: config.tokenizer_class.is_some_and(|class| class.contains("Phoneme")),
        frame_shift: model.subsampling.frame_shift(&features),
        table,
        ..units
    })
}

/// `listed` with those added tokens that the model can write.
fn outputs(
    listed: &SymbolTable,
    configured: BTreeMap<Label, Token>,
    folder: &Path,
    vocab_size: Option<Label>,
    is_multilingual: bool,
) -> Result<SymbolTable> {
    let stored: BTreeMap<String, Label> = read_if_present(&folder.join(ADDED_TOKENS))?;
    let configured = configured.into_iter().map(|(id, token)| (token.into(), id, TOKENIZER_CONFIG));
    let mut added: Vec<_> = configured
        .chain(stored.into_iter().map(|(symbol, id)| (symbol, id, ADDED_TOKENS)))
        .collect();
    added.sort_by_key(|&(_, id, _)| id);
    // A tokenizer often adds `<s>` and `</s>` after the model's last output.
    let is_output =
        |symbol: &str, id| vocab_size.map_or(!matches!(symbol, "<s>" | "</s>"), |size| id < size);
    let outputs = added.iter().rposition(|(symbol, id, _)| is_output(symbol, *id));
    added.truncate(outputs.map_or(0, |last| last + 1));
    let is_extra = |&(symbol, id): &(&str, Label)| {
        !is_multilingual && crate::is_tag(symbol) && vocab_size.is_some_and(|size| id >= size)
    };
    let mut builder = Builder::of(listed.iter().filter(|token| !is_extra(token)));
    for (symbol, id, file) in added {
        // In a multilingual model, the added tokens belong to the language that was saved last.
        let is_for_other_language = is_multilingual && !builder.could_append(&symbol, id);
        if !builder.has(&symbol, id) && !is_for_other_language {
            let at_file = |cause: ErrorKind| cause.at(Place::file(folder.join(file)));
            builder.insert(symbol.into(), id).map_err(at_file)?;
        }
    }
    Ok(builder.finish())
}

fn read_if_present<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    if !path.exists() {
        return Ok(T::default());
    }
    let text = LineReader::open(path)?.into_text(LineReader::MAX_LINE_BYTES)?;
    serde_json::from_str(&text).map_err(|error| {
        ErrorKind::Json(error.to_string()).at(Place::Line(path.into(), error.line() as u64))
    })
}
