use std::path::PathBuf;

use clap::Arg;

use super::align::{ReadingsFile, parse_confidence, parse_frame_shift};
use super::model::{ModelHub, ScoreSource, or_model};
use super::units::{self, Units};
use super::{Console, Overwrite, refused};
use crate::corpus::ReadOptions;
use crate::formats::CueLimits;
use crate::pipeline::Job;
use crate::pipeline::{Recordings, SegmentFormat, SegmentWriter};
use crate::{Device, Encoding, Result, SegmentOptions, Split};

/// CTC segmentation: find the sentences of an imperfect text in a long recording
///
/// Any sentence may be unspoken, and any speech may lie between sentences. The text is raw: by
/// default its case is changed to the model's, and its punctuation and markup are dropped. The audio
/// chooses how numbers and abbreviations are read, and `*` and whatever else the model cannot spell stand
/// for any speech.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph segment --model facebook/wav2vec2-base-960h --audio book.mp3 book.txt -o book.srt
  ctcgraph segment --tokens wav2vec2/ book.txt --emissions book.npy -o book.srt")]
#[command(mut_args = with_own_defaults)]
pub(super) struct Args {
    /// A book, a transcript, or SRT or WebVTT subtitles to retime; or a folder of KEY.txt
    text: PathBuf,

    #[command(flatten)]
    source: ScoreSource,

    /// Where --model runs: cpu, cuda or cuda:N
    #[arg(long, default_value_t, requires = "model", conflicts_with = "emissions")]
    device: Device,

    /// What a segment is
    #[arg(long, value_enum, value_name = "HOW", default_value_t)]
    split: Split,

    #[command(flatten)]
    readings: ReadingsFile,

    /// Where to write. For kaldi, and for the subtitles or TextGrids of a folder, a directory
    #[arg(short, long, value_name = "PATH", default_value = "-")]
    output: PathBuf,

    /// The output format [default: by the extension of --output, else json]
    #[arg(long, value_enum)]
    format: Option<SegmentFormat>,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// The time from one frame to the next. Without it or --model, JSON counts frames, and the other
    /// formats take that of the model's folder
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift, conflicts_with = "model")]
    frame_shift: Option<f64>,

    /// Leave out the sentences that were not spoken or whose confidence is lower; 0.5 rejects most
    /// wrong ones
    #[arg(long, value_name = "C", value_parser = parse_confidence)]
    min_confidence: Option<f64>,

    /// Widen each sentence by up to so many frames at each end, but at most halfway to other speech
    #[arg(long, value_name = "FRAMES", default_value_t)]
    padding: usize,

    /// The encoding of the text, such as gbk or latin1
    #[arg(long, value_name = "LABEL", default_value = "utf-8")]
    #[arg(value_parser = ctcgraph_lexicon::parse_encoding)]
    encoding: &'static Encoding,

    #[command(flatten)]
    _overwrite: Overwrite,

    #[command(flatten, next_help_heading = "Subtitles")]
    limits: CueLimits,

    #[command(flatten)]
    units: Units,
}

/// The shared options for units have other defaults here.
fn with_own_defaults(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "tokens" => or_model(arg),
        "on_oov" => arg
            .hide_default_value(true)
            .help("How to handle a digit or another unit that the model lacks [default: wildcard, also for map]"),
        "punctuation" => refused(arg, "punctuation that the model lacks is always dropped"),
        "oov" => refused(arg, "what the model cannot spell stands for any speech; see --on-oov"),
        _ => arg,
    }
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        let format = self.format.or(self.json.then_some(SegmentFormat::Json));
        let format = format.unwrap_or_else(|| SegmentFormat::of_path(&self.output));
        let keys_are_fields = matches!(format, SegmentFormat::Ctm | SegmentFormat::Kaldi);
        let readings = self.readings.read(self.encoding)?;
        let listed = self.source.list(
            &ReadOptions::default(),
            hub,
            self.device,
            self.units.tokenizer_options(),
            keys_are_fields,
            console,
        )?;
        listed.expect_ctc("segment")?;
        let mut recordings = Recordings::of_matrices(&self.text, &listed.keys, self.encoding)?
            .split(self.split)
            .readings(readings);
        let compiler = units::compiler(&listed.units(self.units), console)?;
        let of_folder =
            compiler.tokenizer().frame_shift().filter(|_| format != SegmentFormat::Json);
        let frame_shift = self.frame_shift.or(listed.frame_shift()).or(of_folder);
        let mut writer =
            SegmentWriter::new(job, format, &self.output, frame_shift, self.text.is_dir())?
                .cue_limits(self.limits)?;
        if listed.is_audio() {
            let keys = recordings.checked_keys()?;
            recordings = recordings.with_scores(&listed.score(&|key| keys.contains(key), console)?);
        }
        let options = SegmentOptions::default().logits(self.source.logits).padding(self.padding);
        let options = self.min_confidence.into_iter().fold(options, SegmentOptions::min_confidence);
        // The results of one recording come only at the end.
        let printed = self.output.as_os_str() == "-" && self.text.is_dir();
        recordings.segment(
            compiler.tokenizer(),
            options,
            &mut writer,
            |warning| console.warn(warning),
            |key, fraction| console.progress(key, Some(fraction), printed),
        )?;
        writer.close().map(|summary| console.summary(summary))
    }
}
