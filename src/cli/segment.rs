use std::path::PathBuf;

use clap::Arg;

use super::align::{parse_confidence, parse_frame_shift};
use super::scores::ScoreKind;
use super::units::{self, Units};
use super::{Console, Overwrite, refused};
use crate::pipeline::Job;
use crate::pipeline::{Recordings, SegmentFormat, SegmentWriter};
use crate::{Encoding, Result, SegmentOptions};

/// CTC segmentation: find the sentences of an imperfect text in a long recording
///
/// Any sentence may be unspoken, and any speech may lie between sentences. The text is raw: by
/// default its case is changed to the model's, its punctuation is dropped, and digits, `*` and
/// whatever else the model cannot spell stand for any speech.
#[derive(clap::Args)]
#[command(after_help = "Example:
  ctcgraph segment --tokens wav2vec2/ book.txt --emissions book.npy -o book.srt")]
#[command(mut_args = with_own_defaults)]
pub(super) struct Args {
    /// A file with a sentence on each line, or a folder of KEY.txt
    text: PathBuf,

    /// The model's output [frames, classes]: an .npy file, a folder of KEY.npy, an .npz file, a Kaldi
    /// archive, or a script
    #[arg(long, value_name = "PATH")]
    emissions: PathBuf,

    #[command(flatten)]
    kind: ScoreKind,

    /// Where to write. For kaldi, and for the subtitles or TextGrids of a folder, a directory
    #[arg(short, long, value_name = "PATH", default_value = "-")]
    output: PathBuf,

    /// The output format [default: by the extension of --output, else json]
    #[arg(long, value_enum)]
    format: Option<SegmentFormat>,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// The time from one frame to the next. Without it, JSON counts frames, and the other formats
    /// take that of the model's folder
    #[arg(long, value_name = "SECONDS", value_parser = parse_frame_shift)]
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

    #[command(flatten)]
    units: Units,
}

/// The shared options for units have other defaults here.
fn with_own_defaults(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "on_oov" => arg
            .hide_default_value(true)
            .help("How to handle a digit or another unit that the model lacks [default: wildcard, also for map]"),
        "punctuation" => refused(arg, "punctuation that the model lacks is always dropped"),
        "oov" => refused(arg, "what the model cannot spell stands for any speech; see --on-oov"),
        _ => arg,
    }
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let format = self.format.or(self.json.then_some(SegmentFormat::Json));
        let format = format.unwrap_or_else(|| SegmentFormat::of_path(&self.output));
        let recordings = Recordings::open(&self.text, &self.emissions, self.encoding)?;
        let compiler = units::compiler(&self.units.columns(recordings.columns()), console)?;
        let of_model = compiler.tokenizer().frame_shift().filter(|_| format != SegmentFormat::Json);
        let frame_shift = self.frame_shift.or(of_model);
        let mut writer =
            SegmentWriter::new(job, format, &self.output, frame_shift, self.text.is_dir())?;
        let options = SegmentOptions::default().logits(self.kind.logits).padding(self.padding);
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
