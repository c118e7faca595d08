//! The command that prepares lexicons.

use std::path::PathBuf;

use super::{Console, NO_SCRIPT, Overwrite, refused};
use crate::corpus::ReadOptions;
use crate::pipeline::Job;
use crate::pipeline::{Lang, words_of_text, words_of_transcripts};
use crate::{Lexicon, LexiconOptions, Result, SentencePiece, Silence, SymbolTable, WordList};

/// The flags that only say how to read `--transcripts`.
const OF_TRANSCRIPTS: [&str; 3] = ["encoding", "keys", "level"];

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Write a lang directory, as icefall's preparation scripts do
    ///
    /// It holds tokens.txt, words.txt, lexicon.txt, lexicon_disambig.txt, L.fst.txt and
    /// L_disambig.fst.txt. Words that are dropped or contain OOV units are listed as warnings.
    #[command(
        subcommand,
        after_help = "Examples:
  ctcgraph lang phone --lexicon lexicon.txt -o lang_phone
  ctcgraph lang char --transcripts text -o lang_char
  ctcgraph lang bpe --bpe bpe.model --words words.txt -o lang_bpe"
    )]
    Lang(Kind),
}

#[derive(clap::Subcommand)]
pub(super) enum Kind {
    Phone(Phone),
    Char(Char),
    Bpe(Bpe),
}

/// From a pronouncing dictionary
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph lang phone --lexicon lexicon.txt -o lang
  ctcgraph lang phone --lexicon dict --lexicon-format htk --silence sil --drop sp -o lang")]
#[command(mut_arg("lexicon_encoding", |arg| arg.visible_alias("encoding")))]
pub(super) struct Phone {
    /// The dictionary
    #[arg(long, value_name = "FILE")]
    lexicon: PathBuf,

    #[command(flatten)]
    options: LexiconOptions,

    /// The optional silence phone, allowed before and after words, or none
    #[arg(long, value_name = "SYMBOL", default_value = "SIL")]
    silence: String,

    /// The probability of the optional silence
    #[arg(long, value_name = "P", default_value_t = Silence::DEFAULT_PROBABILITY)]
    silence_prob: f64,

    #[command(flatten)]
    output: Output,
}

/// From the characters of a text
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph lang char --text text --words words.txt -o lang")]
#[command(group = clap::ArgGroup::new("source").args(["text", "transcripts"]).required(true))]
pub(super) struct Char {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    words: Words,
}

/// From the pieces of a SentencePiece model, such as BPE
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph lang bpe --bpe bpe.model --words words.txt -o lang")]
#[command(group = clap::ArgGroup::new("source").args(["words", "text", "transcripts"]).required(true))]
#[command(mut_arg("words", |arg| arg.conflicts_with_all(OF_TRANSCRIPTS)))]
pub(super) struct Bpe {
    /// The model
    #[arg(long, value_name = "MODEL")]
    bpe: PathBuf,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    words: Words,
}

#[derive(clap::Args)]
#[group(skip)]
struct Output {
    /// The directory to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    #[command(flatten)]
    _overwrite: Overwrite,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("scp_dialect", |arg| refused(arg, NO_SCRIPT)))]
struct Words {
    /// The words: a table whose ids are kept, or one word on each line [default: those of the text]
    #[arg(long, value_name = "FILE")]
    words: Option<PathBuf>,

    /// The training text, in UTF-8 and with no keys
    #[arg(long, value_name = "FILE", conflicts_with_all = OF_TRANSCRIPTS)]
    text: Option<PathBuf>,

    /// The training text as transcripts: Kaldi `text`, an MLF or a JSON manifest
    #[arg(long, value_name = "FILE")]
    transcripts: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Transcripts")]
    options: ReadOptions,
}

impl Words {
    /// The words of the text, and the table of those that are to be spelled.
    fn read(&self) -> Result<(WordList, SymbolTable)> {
        let list = match (&self.text, &self.transcripts) {
            (Some(text), _) => words_of_text(text)?,
            (_, Some(transcripts)) => words_of_transcripts(transcripts, &self.options)?,
            (None, None) => WordList::default(),
        };
        let table = self.words.as_ref().map_or_else(|| list.table(), SymbolTable::read_words)?;
        Ok((list, table))
    }
}

impl Command {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let Self::Lang(kind) = self;
        let (lang, Output { output, .. }) = match kind {
            Kind::Phone(args) => {
                let lexicon = Lexicon::read_with(&args.lexicon, &args.options)?;
                let silence =
                    (args.silence != "none").then_some((&*args.silence, args.silence_prob));
                (Lang::of_phones(lexicon, silence)?, args.output)
            }
            Kind::Char(args) => {
                let (list, words) = args.words.read()?;
                (Lang::of_chars(list.characters(), &words)?, args.output)
            }
            Kind::Bpe(args) => {
                let model = SentencePiece::read(args.bpe)?;
                (Lang::of_pieces(model, &args.words.read()?.1)?, args.output)
            }
        };
        lang.warnings().for_each(|warning| console.warn(warning));
        lang.write_in(job, &output)
    }
}
