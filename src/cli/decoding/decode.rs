use std::path::PathBuf;

use clap::{Arg, ArgGroup};

use super::lattices::LatticeArgs;
use super::lm::LmArgs;
use super::scoring::{ReferenceArgs, Scoring};
use crate::cli::scores::ScoreKind;
use crate::cli::units::Units;
use crate::cli::{CliWarning, Console, refused};
use crate::corpus::{Matrices, ReadOptions};
use crate::metrics::Sweep;
use crate::pipeline::{DecodingGraph, Job, LatticeWriter, PipelineError, Recognizer};
use crate::{
    DecodeOptions, LmDecoder, LmOptions, Result, SearchWarning, Tokenizer, TokenizerOptions,
};

/// Decode a model's output: by beam search over a WFST or with an n-gram model, or greedily
///
/// Each utterance is printed as `key word word ...`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph decode --tokens wav2vec2-base-960h --lm lm.bin --emissions scores.npz
  ctcgraph decode --bpe bpe.model --lm lm.arpa --emissions dev --reference text --alpha 0.5,1 --beta 0,2
  ctcgraph decode --graph graph --emissions scores --reference text
  ctcgraph decode --graph graph --emissions scores --rescore-lm big.arpa --nbest 10 --json
  ctcgraph decode --tokens tokens.txt --emissions scores.npz")]
#[command(
    group = ArgGroup::new("units").args(["tokens", "bpe"]).multiple(true).conflicts_with("graph"),
    group = ArgGroup::new("has_words").args(["graph", "lm"]),
    group = ArgGroup::new("compares_text").args(["reference", "lm", "hotwords"]).multiple(true),
    mut_args = restrict,
)]
pub(in crate::cli) struct Args {
    /// The model's output: a folder of KEY.npy, an .npz file, a Kaldi archive, or a Kaldi or HTK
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
    #[arg(long, value_name = "FILE", requires = "has_words")]
    words: Option<PathBuf>,

    #[command(flatten)]
    search: DecodeOptions,

    #[command(flatten)]
    kind: ScoreKind,

    /// Write the results to this file
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each utterance: key, text, score, partial, and words with timestamps
    /// in frames and, with --lm or a lattice, confidences
    #[arg(long)]
    json: bool,

    #[command(flatten, next_help_heading = "Error rates")]
    reference: ReferenceArgs,

    #[command(flatten, next_help_heading = "Lattices")]
    lattices: LatticeArgs,

    #[command(flatten, next_help_heading = "N-gram model")]
    lm: LmArgs,

    #[command(flatten, next_help_heading = "Corpus")]
    options: ReadOptions,
}

/// Says which way of decoding each shared option is for.
fn restrict(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "nbest" => arg.requires("json"),
        "min_active" | "lattice_beam" | "max_lattice_arcs" => arg.conflicts_with("units"),
        "blank" | "blank_id" | "language" | "delimiter" | "word_mark" => {
            arg.conflicts_with("graph")
        }
        "level" => arg.requires("reference"),
        "normalize" => arg.requires("compares_text").help(
            "Compare the results with the references, and the tokens with the words of --lm, in \
             this Unicode normal form",
        ),
        "unit" | "oov" | "on_oov" | "case" | "special_tokens" | "punctuation" | "whitespace"
        | "delimiter_at" => {
            refused(arg, "it concerns how text is encoded, and decoding encodes none")
        }
        _ => arg,
    }
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let matrices = Matrices::open(&self.emissions, &self.options)?;
        let printed = [Some(&*self.output), self.lattices.path(), self.reference.errors_path()];
        if printed.iter().flatten().filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(PipelineError::OutputNamedTwice.into());
        }
        let mut scoring =
            self.reference.open(job, &matrices, &self.options, self.token_options.normal_form())?;
        if self.lm.is_sweep() {
            return self.sweep(
                &matrices,
                scoring.ok_or(PipelineError::SweepWithoutReference)?,
                job,
                console,
            );
        }
        let mut out = job.file(&self.output)?;
        let (recognizer, frame_shift) = self.recognizer(&matrices, console)?;
        let mut lattices = self.lattices.writer(job, frame_shift)?;
        scoring.iter_mut().for_each(|scoring| scoring.start(&recognizer));
        let (mut done, mut has_met_unknown_words) = (0, false);
        recognizer.recognize_all(
            &matrices,
            |warning| console.warn(warning),
            |entry, found, lattice| {
                done += 1;
                let fraction = Some(done as f64 / matrices.len() as f64);
                console.progress(format_args!("utterance {done}"), fraction, self.output == *"-");
                let key = entry.key();
                if found.partial {
                    console.warn(CliWarning::PartialResult { key: key.into() });
                }
                if let Some(lattice) = lattice {
                    for warning in lattice.warnings().iter().cloned() {
                        let is_repeat =
                            matches!(warning, SearchWarning::UnknownToRescoringLm { .. })
                                && std::mem::replace(&mut has_met_unknown_words, true);
                        if !is_repeat {
                            console.warn(CliWarning::OfUtterance { key: key.into(), warning });
                        }
                    }
                    lattices.iter_mut().try_for_each(|writer| writer.write(key, lattice))?;
                }
                scoring.iter_mut().try_for_each(|scoring| scoring.add(key, found, lattice))?;
                out.write_with(|out| match self.json {
                    true => found.write_json(key, out),
                    false => found.write_text(key, out),
                })
            },
        )?;
        lattices.map(LatticeWriter::close).transpose()?;
        out.close()?;
        scoring.map_or(Ok(()), |scoring| scoring.finish(console))
    }

    /// Prints the error rate of each pair of weights.
    fn sweep(
        &self,
        matrices: &Matrices,
        mut scoring: Scoring,
        job: &Job,
        console: &Console,
    ) -> Result<()> {
        if self.reference.errors_path().is_some() || matches!(self.search.pruning(), (.., Some(_)))
        {
            let (flag, needs) = ("--errors or --nbest", "one --alpha and one --beta");
            return Err(PipelineError::NeedlessFlag { flag, needs }.into());
        }
        let mut out = job.file(&self.output)?;
        let (decoder, mut table) =
            (self.lm_decoder(&self.tokenizer(matrices)?, console)?, Sweep::default());
        for options in self.lm.grid(&decoder) {
            let decoder = decoder.with_options(options)?;
            let ((alpha, beta), recognizer) = (decoder.weights(), Recognizer::from(decoder));
            scoring.start(&recognizer);
            console.progress(format_args!("alpha {alpha}, beta {beta}"), None, false);
            // Every pass would give the same warnings.
            let warn = |warning: &_| {
                if table.is_empty() {
                    console.warn(warning);
                }
            };
            recognizer.recognize_all(matrices, warn, |entry, found, _| {
                scoring.add(entry.key(), found, None)
            })?;
            table.push(alpha, beta, scoring.rate().clone());
        }
        out.write_with(
            |out| if self.json { table.write_json(out) } else { table.write_text(out) },
        )?;
        out.close()?;
        scoring.warn(console);
        table.best().into_iter().for_each(|best| console.summary(best));
        Ok(())
    }

    /// Also gives the frame shift of a graph's model.
    fn recognizer(
        &self,
        matrices: &Matrices,
        console: &Console,
    ) -> Result<(Recognizer, Option<f64>)> {
        let (recognizer, frame_shift) = match &self.graph {
            Some(path) => {
                let graph = DecodingGraph::read(path, self.words.as_deref())?;
                let options = self.lattices.options(
                    self.search.clone(),
                    self.options.text_encoding(),
                    console,
                )?;
                (Recognizer::new(&graph, options)?, graph.frame_shift())
            }
            None if self.lm.needs_search() || self.search.pruning() != (None, None, None) => {
                (self.lm_decoder(&self.tokenizer(matrices)?, console)?.into(), None)
            }
            None => (self.tokenizer(matrices)?.into(), None),
        };
        Ok((recognizer.logits(self.kind.logits), frame_shift))
    }

    fn tokenizer(&self, matrices: &Matrices) -> Result<Tokenizer> {
        let units =
            Units::default().options(self.token_options.clone()).columns(matrices.columns());
        let units = self.bpe.iter().fold(self.tokens.iter().fold(units, Units::tokens), Units::bpe);
        Ok(units.compiler()?.tokenizer().clone())
    }

    fn lm_decoder(&self, tokenizer: &Tokenizer, console: &Console) -> Result<LmDecoder> {
        let (beam, max_active, nbest) = self.search.pruning();
        let options = LmOptions::default().logits(self.kind.logits);
        let options = beam.into_iter().fold(options, LmOptions::beam);
        let options = max_active.into_iter().fold(options, LmOptions::max_active);
        let options = nbest.into_iter().fold(options, LmOptions::nbest);
        self.lm.decoder(
            tokenizer,
            self.words.as_deref(),
            self.options.text_encoding(),
            options,
            console,
        )
    }
}
