use std::path::PathBuf;

use clap::{Arg, ArgGroup};

use super::lattices::LatticeArgs;
use super::lm::LmArgs;
use crate::cli::units::Units;
use crate::cli::{CliWarning, Console};
use crate::corpus::{Matrices, ReadOptions};
use crate::pipeline::{
    DecodingGraph, LatticeWriter, OutputFile, PipelineError, Recognizer, References, Sweep,
};
use crate::{
    DecodeOptions, ErrorRate, ErrorUnit, LmDecoder, LmOptions, Result, SearchWarning,
    SentencePiece, TokenizerOptions,
};

/// Decode a model's output: by beam search over a WFST or with an n-gram model, or greedily
///
/// Each utterance is printed as `key word word ...`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph decode --tokens wav2vec2-base-960h --lm lm.bin --emissions scores.npz --logits
  ctcgraph decode --bpe bpe.model --lm lm.arpa --emissions dev --reference text --alpha 0.5,1 --beta 0,2
  ctcgraph decode --graph graph --emissions scores --reference text
  ctcgraph decode --graph graph --emissions scores --rescore-lm big.arpa --nbest 10 --json
  ctcgraph decode --tokens tokens.txt --emissions scores.npz")]
#[command(
    group = ArgGroup::new("units").args(["tokens", "bpe"]).multiple(true).conflicts_with("graph"),
    group = ArgGroup::new("beam_search").args(["graph", "lm"]),
    group = ArgGroup::new("compares_text").args(["reference", "lm"]).multiple(true),
    mut_args = restrict,
)]
pub(in crate::cli) struct Args {
    /// Log-probabilities: a folder of KEY.npy, an .npz file, a Kaldi archive, or a Kaldi or HTK
    /// script
    #[arg(long, value_name = "PATH")]
    emissions: PathBuf,

    /// A directory with HLG.fst and words.txt, or a graph in OpenFst's binary form
    #[arg(long, value_name = "PATH", required_unless_present = "units")]
    graph: Option<PathBuf>,

    /// The model's classes, to decode with --lm or greedily: a token table or a Hugging Face folder
    #[arg(long, value_name = "PATH")]
    tokens: Option<PathBuf>,

    /// The model's classes are the pieces of this SentencePiece model; --tokens may give them other
    /// ids
    #[arg(long, value_name = "MODEL")]
    bpe: Option<PathBuf>,

    #[command(flatten)]
    token_options: TokenizerOptions,

    /// The graph's word table [default: words.txt beside it]. With --lm, a list of words that
    /// replaces the model's vocabulary
    #[arg(long, value_name = "FILE", requires = "beam_search")]
    words: Option<PathBuf>,

    #[command(flatten)]
    search: DecodeOptions,

    /// The scores are logits: apply a log-softmax first
    #[arg(long)]
    logits: bool,

    /// Print the word error rate (WER) against these transcripts, on standard error
    #[arg(long, value_name = "TRANSCRIPTS")]
    reference: Option<PathBuf>,

    /// Count errors in words (WER) or in characters (CER)
    #[arg(long, value_enum, value_name = "UNIT", default_value_t, requires = "reference")]
    error_unit: ErrorUnit,

    /// Write the results to this file
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each utterance: key, text, score, partial, and words with timestamps
    /// in frames and, with --lm or a lattice, confidences
    #[arg(long)]
    json: bool,

    #[command(flatten, next_help_heading = "Lattices")]
    lattices: LatticeArgs,

    #[command(flatten, next_help_heading = "N-gram model")]
    lm: LmArgs,

    #[command(flatten, next_help_heading = "Corpus")]
    options: ReadOptions,
}

/// Says which way of decoding each shared option is for. Those that only concern the spelling of
/// transcripts are accepted, so that every command takes the same units, but are not shown.
fn restrict(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "beam" | "max_active" => arg.requires("beam_search"),
        "nbest" => arg.requires("beam_search").requires("json"),
        "min_active" | "lattice_beam" | "max_lattice_arcs" => arg.conflicts_with("units"),
        "blank" | "blank_id" | "language" | "delimiter" => arg.conflicts_with("graph"),
        "normalize" => arg.requires("compares_text").help(
            "Compare the results with the references, and the tokens with the words of --lm, in \
             this Unicode normal form",
        ),
        "unit" | "oov" | "on_oov" | "case" | "special_tokens" | "punctuation" | "whitespace"
        | "delimiter_at" => arg.conflicts_with("graph").hide(true),
        _ => arg,
    }
}

impl Args {
    pub(super) fn run(self, console: &Console) -> Result<()> {
        let matrices = Matrices::open(&self.emissions, &self.options)?;
        let open = |path| References::open(path, &matrices, &self.options);
        let references = self.reference.as_ref().map(open).transpose()?;
        if self.lm.is_sweep() {
            return self.sweep(
                &matrices,
                references.ok_or(PipelineError::SweepWithoutReference)?,
                console,
            );
        }
        let mut references = references.map(|references| references.counted_by(self.new_rate()));
        let mut out = OutputFile::create(&self.output)?;
        let mut lattices = self.lattices.writer(&self.output)?;
        let (mut done, mut has_met_unknown_words) = (0, false);
        let warn = |warning: &_| console.warn(warning);
        self.recognizer(console)?.for_each_with_warnings(&matrices, warn, |entry, found| {
            done += 1;
            let fraction = Some(done as f64 / matrices.len() as f64);
            console.progress(format_args!("utterance {done}"), fraction, self.output == *"-");
            let key = entry.key();
            if found.partial {
                console.warn(CliWarning::PartialResult { key: key.into() });
            }
            if let Some(lattice) = &found.lattice {
                for warning in lattice.warnings().iter().cloned() {
                    let is_repeat = matches!(warning, SearchWarning::UnknownToRescoringLm { .. })
                        && std::mem::replace(&mut has_met_unknown_words, true);
                    if !is_repeat {
                        console.warn(CliWarning::OfUtterance { key: key.into(), warning });
                    }
                }
                lattices.iter_mut().try_for_each(|writer| writer.write(key, lattice))?;
            }
            references.iter_mut().for_each(|references| references.add(key, &found));
            out.write_with(|out| match self.json {
                true => found.write_json(key, out),
                false => found.write_text(key, out),
            })
        })?;
        lattices.map(LatticeWriter::commit).transpose()?;
        out.commit()?;
        if let Some(references) = references {
            warn_of(&references, console);
            console.summary(references.rate());
            references
                .oracle()
                .iter()
                .for_each(|rate| console.summary(format_args!("oracle {rate}")));
        }
        Ok(())
    }

    /// Prints the error rate of each pair of weights.
    fn sweep(
        &self,
        matrices: &Matrices,
        mut references: References,
        console: &Console,
    ) -> Result<()> {
        let mut out = OutputFile::create(&self.output)?;
        let (decoder, mut table) = (self.lm_decoder(console)?, Sweep::default());
        for options in self.lm.grid(decoder.options()) {
            let (alpha, beta) = options.weights();
            let recognizer = Recognizer::from(decoder.with_options(options)?);
            references = references.counted_by(self.new_rate());
            console.progress(format_args!("alpha {alpha}, beta {beta}"), None, false);
            // Every pass would give the same warnings.
            let warn = |warning: &_| {
                if table.is_empty() {
                    console.warn(warning);
                }
            };
            recognizer.for_each_with_warnings(matrices, warn, |entry, found| {
                references.add(entry.key(), &found);
                Ok(())
            })?;
            table.push(alpha, beta, references.rate().clone());
        }
        out.write_with(
            |out| if self.json { table.write_json(out) } else { table.write_text(out) },
        )?;
        out.commit()?;
        warn_of(&references, console);
        table.best().into_iter().for_each(|best| console.summary(best));
        Ok(())
    }

    fn new_rate(&self) -> ErrorRate {
        ErrorRate::new(self.error_unit, self.token_options.normal_form())
    }

    fn recognizer(&self, console: &Console) -> Result<Recognizer> {
        let options = &self.token_options;
        let recognizer = match (&self.graph, &self.tokens, &self.bpe) {
            (Some(graph), ..) => Recognizer::new(
                &DecodingGraph::read(graph, self.words.as_deref())?,
                self.lattices.options(
                    self.search.clone(),
                    self.options.text_encoding(),
                    console,
                )?,
            )?,
            _ if self.lm.is_given() => self.lm_decoder(console)?.into(),
            (_, Some(tokens), _) => {
                let (table, settings) = options.read_table(tokens)?;
                Recognizer::greedy_with(table, &options.clone().with_defaults(settings))?
            }
            (_, _, bpe) => {
                let model = SentencePiece::read(bpe.clone().unwrap_or_default())?;
                Recognizer::greedy_with(model.table().clone(), options)?
            }
        };
        Ok(recognizer.logits(self.logits))
    }

    fn lm_decoder(&self, console: &Console) -> Result<LmDecoder> {
        let units = Units::default().options(self.token_options.clone());
        let units = self.bpe.iter().fold(self.tokens.iter().fold(units, Units::tokens), Units::bpe);
        let options = self.search.shared_with(LmOptions::default()).logits(self.logits);
        self.lm.decoder(
            units.compiler()?.tokenizer(),
            self.words.as_deref(),
            self.options.text_encoding(),
            options,
            console,
        )
    }
}

fn warn_of(references: &References, console: &Console) {
    references.warnings().iter().for_each(|warning| console.warn(warning));
    references.rate().warning().into_iter().for_each(|warning| console.warn(warning));
}
