use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

use super::model::ModelHub;
use super::scores::Scores;
use super::{Console, Overwrite};
use crate::formats::AlignmentView;
use crate::pipeline::Job;
use crate::pipeline::{AlignmentFormat, AlignmentWriter};
use crate::text::Reader;
use crate::{AlignOptions, Encoding, OnOov, Readings, Result};

/// Forced alignment: find the timestamps of each token and word by exact Viterbi search
#[derive(clap::Args)]
#[command(after_help = "Example:
  ctcgraph align --tokens wav2vec2/ text --emissions scores/ --format textgrid -o grids")]
#[command(mut_arg("punctuation", |arg| arg.default_value("drop").hide_default_value(true)
    .help("How to handle punctuation that is not in the table [default: drop]")))]
pub(super) struct Args {
    /// Where to write. For the TextGrids of several utterances, a directory
    #[arg(short, long, value_name = "PATH", default_value = "-")]
    output: PathBuf,

    /// The output format [default: by the extension of --output, else json]
    #[arg(long, value_enum)]
    format: Option<AlignmentFormat>,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// The time from one frame to the next. Without it or --model, JSON counts frames, and the other
    /// formats take that of the model's folder
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift, conflicts_with = "model")]
    frame_shift: Option<f64>,

    #[command(flatten)]
    readings: ReadingsFile,

    /// Let the wildcard cover any speech before and after the transcript
    #[arg(long)]
    open_ends: bool,

    /// Leave out the utterances whose confidence is lower; 0.5 rejects most wrong transcripts
    #[arg(long, value_name = "C", value_parser = parse_confidence)]
    min_confidence: Option<f64>,

    /// Plot the first utterance's scores, overlaid with its best path and words
    #[arg(long, value_name = "FILE.svg", value_parser = PathBufValueParser::new().try_map(svg_name))]
    plot: Option<PathBuf>,

    /// Draw this utterance instead
    #[arg(long, value_name = "KEY", requires = "plot")]
    plot_key: Option<String>,

    #[command(flatten)]
    _overwrite: Overwrite,

    #[command(flatten)]
    scores: Scores,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ReadingsFile {
    /// How words are spoken, besides English numbers and abbreviations: lines such as `1865 mille huit
    /// cent soixante-cinq`
    #[arg(long, value_name = "FILE")]
    readings: Option<PathBuf>,
}

impl ReadingsFile {
    fn is_given(&self) -> bool {
        self.readings.is_some()
    }

    pub(super) fn read(&self, encoding: &'static Encoding) -> Result<Readings> {
        self.readings
            .as_ref()
            .map_or(Ok(Readings::default()), |path| Readings::read(path, encoding))
    }
}

fn svg_name(path: PathBuf) -> Result<PathBuf, &'static str> {
    let is_svg = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"));
    is_svg.then_some(path).ok_or("the name must end in .svg")
}

pub(super) fn parse_frame_shift(
    text: &str,
) -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    let seconds = text.parse()?;
    AlignmentView::check_frame_shift(seconds)?;
    Ok(seconds)
}

pub(super) fn parse_confidence(
    text: &str,
) -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    let confidence = text.parse()?;
    (0.0..=1.0).contains(&confidence).then_some(confidence).ok_or("it must be from 0 to 1".into())
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let readings = self.readings.read(self.scores.encoding())?;
        let (listed, ref compiler) = self.scores.open(console, hub)?;
        for (flag, is_given) in [("--open-ends", self.open_ends), ("--plot", self.plot.is_some())] {
            is_given.then(|| listed.expect_ctc(flag)).transpose()?;
        }
        let format = self.format.or(self.json.then_some(AlignmentFormat::Json));
        let format = format.unwrap_or_else(|| AlignmentFormat::of_path(&self.output));
        let mut writer = AlignmentWriter::new(job, format, compiler, &self.output)?;
        if let Some(seconds) = self.frame_shift.or(listed.frame_shift()) {
            writer = writer.frame_shift(seconds);
        }
        if let Some(path) = self.plot {
            writer = writer.plot(job.file(path)?, self.plot_key);
        }
        writer = self.min_confidence.into_iter().fold(writer, AlignmentWriter::min_confidence);
        let options = AlignOptions::default().open_ends(self.open_ends);
        let printed = self.output.as_os_str() == "-";
        // Whoever asks for an error or for skipping wants to know of each number.
        let reads_aloud = matches!(compiler.tokenizer().on_oov(), OnOov::Map | OnOov::Wildcard);
        let reader = (reads_aloud || self.readings.is_given())
            .then(|| Reader::new(compiler.tokenizer(), &readings));
        self.scores.for_each_group(
            (listed, compiler),
            reader.as_ref(),
            console,
            printed,
            |group| writer.write(group, options),
        )?;
        let summary = self.min_confidence.map(|_| writer.summary());
        writer.close().map(|()| summary.into_iter().for_each(|summary| console.summary(summary)))
    }
}
