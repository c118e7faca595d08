//! The files and options that define the modelling units.

use std::path::PathBuf;

use super::read_lang;
use crate::error::InFile;
use crate::lang::{TOKENS, WORDS};
use crate::{
    GraphCompiler, Lexicon, LexiconOptions, ModelUnits, Result, SentencePiece, Silence, TextError,
    Tokenizer, TokenizerOptions, Vocabulary, WordsError,
};

/// How text is converted to the model's classes. The options are named as on the command line.
///
/// ```no_run
/// # use ctcgraph::pipeline::Units;
/// let units = Units::default().tokens("tokens.txt").lexicon("lexicon.txt").silence("SIL");
/// let compiler = units.compiler()?;
/// let graphs = compiler.compile(&compiler.encode(&["READ A BOOK"])?.0)?;
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(
    feature = "cli",
    derive(clap::Args),
    command(about = None, long_about = None, next_help_heading = "Units"),
    command(group = clap::ArgGroup::new("vocabulary").args(["lang", "lexicon"])),
    command(group = clap::ArgGroup::new("own_units").args(["lang", "lexicon", "bpe"])
        .conflicts_with_all(["unit", "delimiter", "delimiter_at", "word_mark"])),
    command(group = clap::ArgGroup::new("no_lexicon").args(["lang", "bpe"])
        .conflicts_with_all(["lexicon_format", "lexicon_encoding", "drop", "strip_stress"]))
)]
#[must_use]
pub struct Units {
    /// The model's classes: a model's folder, its vocab.json or tokenizer.json, lines of `symbol
    /// id`, or a bare list
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    #[cfg_attr(feature = "cli", arg(required_unless_present_any = ["bpe", "lang"]))]
    tokens: Option<PathBuf>,

    /// Split text into the BPE or unigram pieces of this SentencePiece model; --tokens may give
    /// them other ids
    #[cfg_attr(feature = "cli", arg(long, value_name = "MODEL"))]
    bpe: Option<PathBuf>,

    /// Look up pronunciations in this lang directory
    #[cfg_attr(feature = "cli", arg(long, value_name = "DIR", conflicts_with = "tokens"))]
    lang: Option<PathBuf>,

    /// Look up pronunciations in this dictionary, whose units are listed in --tokens
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    lexicon: Option<PathBuf>,

    #[cfg_attr(feature = "cli", command(flatten))]
    lexicon_options: LexiconOptions,

    /// The optional silence token, allowed before and after words, or none [default: as in the lang
    /// directory's L, or a word delimiter that no pronunciation has]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SYMBOL", requires = "vocabulary"))]
    silence: Option<String>,

    /// The probability of the optional silence [default: 0.5]
    #[cfg_attr(feature = "cli", arg(long, value_name = "P", requires = "silence"))]
    silence_prob: Option<f64>,

    #[cfg_attr(feature = "cli", command(flatten))]
    options: TokenizerOptions,

    #[cfg_attr(feature = "cli", arg(skip))]
    columns: Option<usize>,
}

impl Units {
    /// Names the token table, or a Hugging Face model folder, whose settings then serve as
    /// defaults.
    pub fn tokens(self, path: impl Into<PathBuf>) -> Self {
        Self { tokens: Some(path.into()), ..self }
    }

    /// Names a SentencePiece model. A token table, if there is one, gives its pieces their ids.
    pub fn bpe(self, path: impl Into<PathBuf>) -> Self {
        Self { bpe: Some(path.into()), ..self }
    }

    /// Names a lang directory, which [`read_lang`] reads.
    pub fn lang(self, path: impl Into<PathBuf>) -> Self {
        Self { lang: Some(path.into()), ..self }
    }

    /// Names a dictionary whose units the token table lists.
    pub fn lexicon(self, path: impl Into<PathBuf>) -> Self {
        Self { lexicon: Some(path.into()), ..self }
    }

    /// Sets how the dictionary is read.
    pub fn lexicon_options(self, lexicon_options: LexiconOptions) -> Self {
        Self { lexicon_options, ..self }
    }

    /// Names the optional silence. `none` disables that of a lang directory.
    pub fn silence(self, symbol: impl Into<String>) -> Self {
        Self { silence: Some(symbol.into()), ..self }
    }

    /// Sets the probability of the silence that is named.
    pub fn silence_prob(self, probability: f64) -> Self {
        Self { silence_prob: Some(probability), ..self }
    }

    /// Sets how text is looked up.
    pub fn options(self, options: TokenizerOptions) -> Self {
        Self { options, ..self }
    }

    /// Takes the tokens from a model's folder, unless a lang directory has its own.
    pub(crate) fn of_model(self, folder: Option<PathBuf>) -> Self {
        Self { tokens: folder.filter(|_| self.lang.is_none()).or(self.tokens), ..self }
    }

    pub(crate) fn tokenizer_options(&self) -> &TokenizerOptions {
        &self.options
    }

    /// Gives the number of columns of the model's scores, which [can show](ModelUnits::with_columns)
    /// the blank.
    #[doc(hidden)]
    pub fn columns(self, columns: Option<usize>) -> Self {
        Self { columns, ..self }
    }

    /// Reads the files and makes a graph compiler.
    ///
    /// # Errors
    /// Fails if no units are named or the options conflict, if a file cannot be read or is
    /// malformed, or if the table lacks the blank, a unit of the lexicon or a named symbol.
    pub fn compiler(&self) -> Result<GraphCompiler> {
        let misplaced = |option, rule| Err(WordsError::Misplaced { option, rule }.into());
        let options = &self.options;
        let read =
            |path| ModelUnits::read(path, options).map(|units| units.with_columns(self.columns));
        match (&self.tokens, &self.bpe, &self.lang, &self.lexicon) {
            (None, ..) if options.named_language().is_some() => {
                misplaced("--language", "needs --tokens")
            }
            (None, None, Some(lang), None) => {
                let vocabulary = read_lang(lang, options)?;
                let vocabulary = self.with_silence(vocabulary).in_file(lang.join(TOKENS))?;
                GraphCompiler::for_words(vocabulary, options).in_file(lang.join(WORDS))
            }
            (Some(tokens), None, None, Some(path)) => {
                let (units, lexicon) =
                    (read(tokens)?, Lexicon::read_with(path, &self.lexicon_options)?);
                let vocabulary =
                    Vocabulary::for_model(&lexicon, &units, None, options).in_file(tokens)?;
                let vocabulary = self.with_silence(vocabulary).in_file(tokens)?;
                GraphCompiler::for_words(vocabulary, options).in_file(path)
            }
            (_, _, Some(_), _) => misplaced("--lang", "excludes --tokens, --bpe and --lexicon"),
            (_, _, _, Some(_)) => misplaced("--lexicon", "needs --tokens, and excludes --bpe"),
            _ if self.silence.is_some() => misplaced("--silence", "needs --lang or --lexicon"),
            (tokens, Some(bpe), None, None) => {
                let model = SentencePiece::read(bpe)?;
                let units = match tokens {
                    Some(tokens) => read(tokens)?.with_pieces(model),
                    None => ModelUnits::from(model).with_columns(self.columns),
                };
                Tokenizer::new(units, options)
                    .map(GraphCompiler::new)
                    .in_file(tokens.as_ref().unwrap_or(bpe))
            }
            (Some(tokens), None, None, None) => {
                Tokenizer::new(read(tokens)?, options).map(GraphCompiler::new).in_file(tokens)
            }
            (None, None, None, None) => Err(WordsError::NoUnits.into()),
        }
    }

    fn with_silence(&self, vocabulary: Vocabulary) -> Result<Vocabulary> {
        match self.silence.as_deref() {
            None => Ok(vocabulary),
            Some("none") => Ok(vocabulary.with_silence(None)?),
            Some(symbol) => {
                let token = vocabulary.tokens().id(symbol).ok_or_else(|| {
                    TextError::MissingSymbol { role: "the silence", symbol: symbol.into() }
                })?;
                let of_lang = vocabulary.silence().map(Silence::probability);
                let probability = self.silence_prob.or(of_lang);
                let probability = probability.unwrap_or(Silence::DEFAULT_PROBABILITY);
                Ok(vocabulary.with_silence(Some(Silence::new(token, probability)?))?)
            }
        }
    }
}
