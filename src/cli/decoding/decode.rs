use std::path::PathBuf;

use clap::{Arg, ArgGroup};

use super::lattices::LatticeArgs;
use super::lm::LmArgs;
use super::scoring::{ReferenceArgs, Scoring};
use crate::cli::align::parse_frame_shift;
use crate::cli::model::{Listed, ModelHub, ScoreSource};
use crate::cli::units::Units;
use crate::cli::{CliWarning, Console, Overwrite, refused};
use crate::corpus::ReadOptions;
use crate::formats::CueLimits;
use crate::metrics::Sweep;
use crate::pipeline::{
    DecodingGraph, Job, LatticeWriter, PipelineError, Recognizer, ResultFormat, ResultWriter,
};
use crate::{
    DecodeOptions, Device, LmOptions, ModelKind, Result, SearchWarning, Tokenizer,
    TokenizerOptions, WordScorer,
};

/// Recognize speech, from audio or from a model's output: by beam search over a WFST or with an n-gram model, or greedily
///
/// By default, each utterance is printed as `key word word ...`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph decode --model facebook/wav2vec2-base-960h --audio talk.mp3 -o talk.srt
  ctcgraph decode --model nvidia/parakeet-tdt-0.6b-v3 --audio clips --lm lm.arpa --hotwords names.txt
  ctcgraph decode --tokens wav2vec2-base-960h --lm lm.bin --emissions scores.npz
  ctcgraph decode --bpe bpe.model --lm lm.arpa --emissions dev --reference text --alpha 0.5,1 --beta 0,2
  ctcgraph decode --graph graph --emissions scores --reference text
  ctcgraph decode --graph graph --emissions scores --rescore-lm big.arpa --nbest 10 --json
  ctcgraph decode --tokens tokens.txt --emissions scores.npz")]
#[command(
    group = ArgGroup::new("units").args(["tokens", "bpe"]).multiple(true).conflicts_with("graph"),
    group = ArgGroup::new("has_tokens").args(["tokens", "bpe", "model"]).multiple(true),
    group = ArgGroup::new("has_format").args(["json", "format", "output"]).multiple(true),
    group = ArgGroup::new("may_write_folder").args(["lattices", "output"]).multiple(true),
    group = ArgGroup::new("has_words").args(["graph", "lm"]),
    group = ArgGroup::new("compares_text").args(["reference", "lm", "hotwords"]).multiple(true),
    mut_args = restrict,
)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    source: ScoreSource,

    /// Where --model runs: cpu, cuda or cuda:N
    #[arg(long, default_value_t, requires = "model", conflicts_with = "emissions")]
    device: Device,

    /// A directory with HLG.fst and words.txt, or a graph in OpenFst's binary form
    #[arg(long, value_name = "PATH", required_unless_present = "has_tokens")]
    graph: Option<PathBuf>,

    /// The model's classes, to decode with --lm or greedily: a token table or a Hugging Face folder
    #[arg(long, value_name = "PATH", conflicts_with = "model")]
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

    /// Where to write. For the subtitles or TextGrids of several recordings, a directory
    #[arg(short, long, value_name = "PATH", default_value = "-")]
    output: PathBuf,

    /// The output format [default: by the extension of --output, else text]
    #[arg(long, value_enum)]
    format: Option<ResultFormat>,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// The time from one frame to the next. Without it or --model, JSON counts frames, and the other
    /// formats take that of the model's folder or of the graph
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift, conflicts_with = "model")]
    frame_shift: Option<f64>,

    #[command(flatten)]
    _overwrite: Overwrite,

    #[command(flatten, next_help_heading = "Subtitles")]
    limits: CueLimits,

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
        "nbest" => arg.requires("has_format"),
        "overwrite" => arg.requires("may_write_folder"),
        "min_active" | "lattice_beam" | "max_lattice_arcs" => {
            arg.conflicts_with("units").requires("graph")
        }
        "blank" | "blank_id" | "language" | "delimiter" | "word_mark" => {
            arg.conflicts_with("graph")
        }
        "level" => arg.requires("reference"),
        "scp_dialect" => arg.conflicts_with("model"),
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
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        self.check()?;
        let keys_are_fields = matches!(self.format(), ResultFormat::Text | ResultFormat::Ctm)
            || self.reference.is_given();
        let listed = self.source.list(
            &self.options,
            hub,
            self.device,
            &self.token_options,
            keys_are_fields,
            console,
        )?;
        let mut scoring = self.reference.open(
            job,
            &listed.keys,
            &self.options,
            self.token_options.normal_form(),
        )?;
        if self.lm.is_sweep() {
            return self.sweep(
                listed,
                scoring.ok_or(PipelineError::SweepWithoutReference)?,
                job,
                console,
            );
        }
        let (recognizer, of_units) = self.recognizer(&listed, console)?;
        let stated = self.frame_shift.or(listed.frame_shift());
        let frame_shift = stated.or(of_units.filter(|_| self.format() != ResultFormat::Json));
        let mut out = ResultWriter::new(
            job,
            self.format(),
            &self.output,
            frame_shift,
            listed.keys.len() > 1,
            self.limits,
        )?;
        let mut lattices = self.lattices.writer(job, stated.or(of_units))?;
        let matrices = listed.score(&|_| true, console)?;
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
                out.write(entry, found)
            },
        )?;
        lattices.map(LatticeWriter::close).transpose()?;
        out.close()?;
        scoring.map_or(Ok(()), |scoring| scoring.finish(console))
    }

    fn format(&self) -> ResultFormat {
        let named = self.format.or(self.json.then_some(ResultFormat::Json));
        named.unwrap_or_else(|| ResultFormat::of_path(&self.output))
    }

    /// Refuses what cannot be written.
    fn check(&self) -> Result<(), PipelineError> {
        let (format, needless) =
            (self.format(), |flag, needs| Err(PipelineError::NeedlessFlag { flag, needs }));
        let printed = [Some(&*self.output), self.lattices.path(), self.reference.errors_path()];
        let has_nbest = self.search.pruning().2.is_some();
        let unfit_for_sweep = [
            ("--errors", self.reference.errors_path().is_some()),
            ("--nbest", has_nbest),
            ("--frame-shift", self.frame_shift.is_some()),
            ("a format with times", !matches!(format, ResultFormat::Text | ResultFormat::Json)),
            ("a limit on cues", self.limits != CueLimits::default()),
        ];
        if printed.iter().flatten().filter(|path| path.as_os_str() == "-").count() > 1 {
            Err(PipelineError::OutputNamedTwice)
        } else if let Some((flag, _)) = unfit_for_sweep.iter().find(|it| it.1 && self.lm.is_sweep())
        {
            needless(flag, "one --alpha and one --beta")
        } else if has_nbest && format != ResultFormat::Json {
            needless("--nbest", "--format json")
        } else if self.frame_shift.is_some()
            && format == ResultFormat::Text
            && !self.lattices.has_times()
        {
            needless("--frame-shift", "a --format that has times, or --lattice-format slf")
        } else {
            Ok(())
        }
    }

    /// Prints the error rate of each pair of weights.
    fn sweep(
        &self,
        listed: Listed,
        mut scoring: Scoring,
        job: &Job,
        console: &Console,
    ) -> Result<()> {
        let mut out = job.file(&self.output)?;
        let scorer = self.scorer(&listed, &self.tokenizer(&listed)?, console)?;
        let (transducer, mut table) = (listed.transducer(), Sweep::default());
        let matrices = &listed.score(&|_| true, console)?;
        for options in self.lm.grid(&scorer) {
            let scorer = scorer.with_options(options)?;
            let (alpha, beta) = scorer.weights();
            let recognizer = Recognizer::of_scorer(scorer, transducer.clone())?;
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
        out.write_with(|out| {
            if self.format() == ResultFormat::Json {
                table.write_json(out)
            } else {
                table.write_text(out)
            }
        })?;
        out.close()?;
        scoring.warn(console);
        table.best().into_iter().for_each(|best| console.summary(best));
        Ok(())
    }

    /// Also gives the frame shift that the graph or the tokens know.
    fn recognizer(&self, listed: &Listed, console: &Console) -> Result<(Recognizer, Option<f64>)> {
        let (recognizer, frame_shift) = if let Some(path) = &self.graph {
            listed.expect_ctc("--graph")?;
            let graph = DecodingGraph::read(path, self.words.as_deref())?;
            let options = self.lattices.options(
                self.search.clone(),
                self.options.text_encoding(),
                console,
            )?;
            (Recognizer::new(&graph, options)?, graph.frame_shift())
        } else {
            let tokenizer = self.tokenizer(listed)?;
            let frame_shift = tokenizer.frame_shift();
            let is_pruned = self.search.pruning() != (None, None, None);
            let recognizer = match listed.transducer() {
                None if !self.lm.needs_search() && !is_pruned => tokenizer.into(),
                model => Recognizer::of_scorer(self.scorer(listed, &tokenizer, console)?, model)?,
            };
            (recognizer, frame_shift)
        };
        Ok((recognizer.logits(self.source.logits), frame_shift))
    }

    fn tokenizer(&self, listed: &Listed) -> Result<Tokenizer> {
        let units = Units::default().options(self.token_options.clone());
        let units = self.bpe.iter().fold(self.tokens.iter().fold(units, Units::tokens), Units::bpe);
        Ok(listed.units(units).compiler()?.tokenizer().clone())
    }

    fn scorer(
        &self,
        listed: &Listed,
        tokenizer: &Tokenizer,
        console: &Console,
    ) -> Result<WordScorer> {
        let (beam, max_active, nbest) = self.search.pruning();
        let options = LmOptions::default().logits(self.source.logits);
        let options = beam.into_iter().fold(options, LmOptions::beam);
        let options = max_active.into_iter().fold(options, LmOptions::max_active);
        let options = nbest.into_iter().fold(options, LmOptions::nbest);
        self.lm.scorer(
            listed.transducer().map_or(ModelKind::Ctc, |_| ModelKind::Transducer),
            tokenizer,
            self.words.as_deref(),
            self.options.text_encoding(),
            options,
            console,
        )
    }
}
