//! The tokenizer's files in a Hugging Face model folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Builder, SymbolTable};
use crate::{ErrorKind, Label, LineReader, Place, Result};

const ADDED_TOKENS: &str = "added_tokens.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

/// A model's output classes, and the special tokens that its tokenizer declares.
pub(crate) struct ModelFolder {
    pub(crate) table: SymbolTable,
    pub(crate) blank: Option<String>,
    pub(crate) oov: Option<String>,
    pub(crate) delimiter: Option<String>,
    /// Whether text is a string of phones with spaces between them.
    pub(crate) takes_phones: bool,
}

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
}

impl ModelFolder {
    pub(crate) fn read(folder: &Path, language: Option<&str>) -> Result<Self> {
        let config: TokenizerConfig = read_if_present(&folder.join(TOKENIZER_CONFIG))?;
        let special: TokenizerConfig = read_if_present(&folder.join("special_tokens_map.json"))?;
        let model: ModelConfig = read_if_present(&folder.join("config.json"))?;
        let added: BTreeMap<String, Label> = read_if_present(&folder.join(ADDED_TOKENS))?;
        let language = language.or(config.target_lang.as_deref());
        let listed = SymbolTable::read_file(&folder.join("vocab.json"), language)?;

        let decoder = config.added_tokens_decoder.into_iter();
        let added = (decoder.map(|(id, token)| (token.into(), id, TOKENIZER_CONFIG)))
            .chain(added.into_iter().map(|(symbol, id)| (symbol, id, ADDED_TOKENS)));
        // A tokenizer often adds `<s>` and `</s>` after the model's last output.
        let mut added: Vec<_> = added.collect();
        added.sort_by_key(|&(_, id, _)| id);
        let is_output = |(symbol, id, _): &(String, Label, _)| match model.vocab_size {
            Some(outputs) => *id < outputs,
            None => !matches!(&**symbol, "<s>" | "</s>"),
        };
        added.truncate(added.iter().rposition(is_output).map_or(0, |last| last + 1));
        let mut builder = Builder::of(&listed);
        for (symbol, id, file) in added {
            let is_new = builder.ids.get(&*symbol) != Some(&id);
            // In a multilingual model, the added tokens belong to the language that was saved last.
            let is_for_other_language = language.is_some()
                && (builder.has_either(&symbol, id) || id as usize > builder.ids.len());
            if is_new && !is_for_other_language {
                let at_file = |cause: ErrorKind| cause.at(Place::file(folder.join(file)));
                builder.insert(symbol.into(), id).map_err(at_file)?;
            }
        }
        let table = builder.finish();

        let if_listed = |symbol: &String| table.id(symbol).is_some();
        let role = |named: Option<Token>, mapped: Option<Token>| {
            named.into_iter().chain(mapped).map(String::from).find(if_listed)
        };
        let delimiter = role(config.word_delimiter_token, special.word_delimiter_token);
        let takes_phones = config.tokenizer_class.is_some_and(|class| class.contains("Phoneme"));
        let usual_delimiter = table.usual_delimiter().filter(|_| !takes_phones);
        Ok(Self {
            blank: role(config.pad_token, special.pad_token),
            oov: role(config.unk_token, special.unk_token),
            delimiter: delimiter.filter(|_| !takes_phones).or(usual_delimiter.map(Into::into)),
            takes_phones,
            table,
        })
    }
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
