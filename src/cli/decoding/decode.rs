use std::fmt::Display;
use std::path::PathBuf;

use crate::cli::{CliWarning, Console};
use crate::corpus::{Matrices, ReadOptions};
use crate::pipeline::{DecodingGraph, OutputFile, Recognizer, References};
use crate::{DecodeOptions, ErrorRate, ErrorUnit, Label, NormalForm, Result, TokenizerOptions};

/// Decode a model's output, by beam search over a WFST or greedily
///
/// Each utterance is printed as `key word word ...`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph decode --graph graph --emissions scores --reference text
  ctcgraph decode --tokens wav2vec2-base-960h --emissions scores.npz --logits")]
pub(in crate::cli) struct Args {
    /// Log-probabilities: a folder of KEY.npy, an .npz file, a Kaldi archive, or a Kaldi or HTK
    /// script
    #[arg(long, value_name = "PATH")]
    emissions: PathBuf,

    /// A directory with HLG.fst and words.txt, or a graph in OpenFst's binary form
    #[arg(long, value_name = "PATH", required_unless_present = "tokens")]
    graph: Option<PathBuf>,

    /// The graph's word table [default: words.txt beside it]
    #[arg(long, value_name = "FILE", conflicts_with = "tokens")]
    words: Option<PathBuf>,

    #[command(flatten)]
    search: DecodeOptions,

    /// The scores are logits: apply a log-softmax first
    #[arg(long)]
    logits: bool,

    /// Decode greedily, with no graph, using this token table or Hugging Face model folder
    #[arg(long, value_name = "PATH", conflicts_with_all = ["graph", "DecodeOptions"])]
    tokens: Option<PathBuf>,

    /// The blank among --tokens, if it is none of the usual symbols
    #[arg(long, value_name = "SYMBOL", conflicts_with = "graph")]
    blank: Option<String>,

    /// The id of a blank that --tokens does not list
    #[arg(long, value_name = "N", conflicts_with_all = ["graph", "blank"])]
    blank_id: Option<Label>,

    /// The table to take from a vocab.json that has one for each language
    #[arg(long, value_name = "CODE", conflicts_with = "graph")]
    language: Option<String>,

    /// The word delimiter among --tokens
    #[arg(long, value_name = "SYMBOL", conflicts_with = "graph")]
    delimiter: Option<String>,

    /// Print the word error rate (WER) against these transcripts, on standard error
    #[arg(long, value_name = "TRANSCRIPTS")]
    reference: Option<PathBuf>,

    /// Count errors in words (WER) or in characters (CER)
    #[arg(long, value_enum, value_name = "UNIT", default_value_t, requires = "reference")]
    error_unit: ErrorUnit,

    /// Compare the results with the references in this Unicode normal form
    #[arg(long, value_enum, value_name = "FORM", requires = "reference")]
    normalize: Option<NormalForm>,

    /// Write the results to this file
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each utterance: key, text, score, partial, and words with timestamps
    /// in frames
    #[arg(long)]
    json: bool,

    #[command(flatten, next_help_heading = "Corpus")]
    options: ReadOptions,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> Result<()> {
        let matrices = Matrices::open(&self.emissions, &self.options)?;
        let open = |path| References::open(path, &matrices, &self.options);
        let rate = ErrorRate::new(self.error_unit, self.normalize);
        let references = self.reference.as_ref().map(open).transpose()?;
        let mut references = references.map(|references| references.counted_by(rate));
        let mut out = OutputFile::create(&self.output)?;
        let recognizer = self.recognizer()?.logits(self.logits);

        let mut done = 0;
        let warn = |warning: &dyn Display| console.warn(warning);
        recognizer.for_each(&matrices, warn, |entry, found| {
            let key = entry.key();
            if found.partial {
                console.warn(CliWarning::PartialResult { key: key.into() });
            }
            references.iter_mut().for_each(|references| references.add(key, &found));
            done += 1;
            let fraction = Some(done as f64 / matrices.len() as f64);
            console.progress(format_args!("utterance {done}"), fraction, self.output == *"-");
            out.write_with(|out| match self.json {
                true => found.write_json(key, out),
                false => found.write_text(key, out),
            })
        })?;
        out.commit()?;
        if let Some(references) = references {
            references.warnings().iter().for_each(|warning| console.warn(warning));
            references.rate().warning().into_iter().for_each(|warning| console.warn(warning));
            console.summary(references.rate());
        }
        Ok(())
    }

    fn recognizer(&self) -> Result<Recognizer> {
        if let Some(tokens) = &self.tokens {
            let options = TokenizerOptions::default();
            let options = self.blank.iter().fold(options, TokenizerOptions::blank);
            let options = self.blank_id.into_iter().fold(options, TokenizerOptions::blank_id);
            let options = self.language.iter().fold(options, TokenizerOptions::language);
            let options = self.delimiter.iter().fold(options, TokenizerOptions::delimiter);
            let (table, settings) = options.read_table(tokens)?;
            return Recognizer::greedy_with(table, &options.with_defaults(settings));
        }
        let path = self.graph.clone().unwrap_or_default();
        Recognizer::new(&DecodingGraph::read(path, self.words.as_deref())?, self.search.clone())
    }
}
