//! Writing the segmentations of one recording or of many.

use std::io::Write;
use std::path::Path;

use super::KeptSummary;
use crate::formats::{AlignmentView, CueLimits, KaldiSegment, SegmentsView};
use crate::pipeline::{Destination, Job, OutputDir, PipelineError};
use crate::{Result, Segmentation};

/// A way to store segmentations. Only JSON lists the sentences that were not spoken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum SegmentFormat {
    /// A JSON object for each sentence: key, index, text, start, end, confidence, words
    #[default]
    Json,
    /// SubRip subtitles
    Srt,
    /// WebVTT subtitles
    Vtt,
    /// For Praat, with sentences and words
    #[cfg_attr(feature = "cli", value(name = "textgrid"))]
    TextGrid,
    /// A line for each word: key, channel, start, duration, word, confidence
    Ctm,
    /// A data directory of segments, text, utt2spk and spk2utt
    Kaldi,
    /// A manifest of supervisions, with word alignments
    Lhotse,
}

impl SegmentFormat {
    /// The format that the extension of `path` names, or else JSON.
    #[doc(hidden)]
    pub fn of_path(path: &Path) -> Self {
        let is_packed = path.extension().is_some_and(|end| end == "gz");
        let path = if is_packed { &path.with_extension("") } else { path };
        let has = |name: &str| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(name));
        let named = [Self::Srt, Self::Vtt, Self::TextGrid].into_iter();
        let mut named = named.filter(|format| format.extension().is_some_and(has));
        named.next().unwrap_or(if has("ctm") { Self::Ctm } else { Self::Json })
    }

    /// Only a format that holds one recording in a file has one.
    fn extension(self) -> Option<&'static str> {
        match self {
            Self::Srt => Some("srt"),
            Self::Vtt => Some("vtt"),
            Self::TextGrid => Some("TextGrid"),
            Self::Json | Self::Ctm | Self::Kaldi | Self::Lhotse => None,
        }
    }
}

/// Writes segmentations, and counts what they keep.
#[derive(Debug)]
#[must_use]
pub struct SegmentWriter {
    format: SegmentFormat,
    sink: Destination,
    /// Kaldi's files are sorted, so they are written last.
    utterances: Vec<KaldiSegment>,
    recordings: usize,
    summary: KeptSummary,
    limits: CueLimits,
}

impl SegmentWriter {
    /// Creates the output. It is a directory for Kaldi's format. It is also one for subtitles and
    /// TextGrids, with a file for each key, if it exists as one or if there `are_many` recordings.
    /// Without a `frame_shift` in seconds, JSON counts frames.
    ///
    /// # Errors
    /// Fails if the frame shift is invalid or another format lacks it, or if the output cannot be
    /// created.
    pub fn new(
        job: &Job,
        format: SegmentFormat,
        output: &Path,
        frame_shift: Option<f64>,
        are_many: bool,
    ) -> Result<Self> {
        frame_shift.into_iter().try_for_each(AlignmentView::check_frame_shift)?;
        if frame_shift.is_none() && format != SegmentFormat::Json {
            return Err(PipelineError::NoFrameShift.into());
        }
        let has_file_for_each = format.extension().is_some() && (are_many || output.is_dir());
        let sink =
            Destination::create(job, output, has_file_for_each || format == SegmentFormat::Kaldi)?;
        let summary = KeptSummary { frame_shift, ..KeptSummary::default() };
        Ok(Self {
            format,
            sink,
            utterances: Vec::new(),
            recordings: 0,
            summary,
            limits: CueLimits::default(),
        })
    }

    /// Sets the limits on the cues of subtitles.
    ///
    /// # Errors
    /// Fails if any is set for another format, or if the duration is not above 0.
    pub fn cue_limits(self, limits: CueLimits) -> Result<Self> {
        if limits != CueLimits::default()
            && !matches!(self.format, SegmentFormat::Srt | SegmentFormat::Vtt)
        {
            return Err(PipelineError::LimitsWithoutCues.into());
        }
        let is_valid = limits.seconds() > 0.0;
        is_valid
            .then_some(Self { limits, ..self })
            .ok_or(PipelineError::Zero("--max-cue-seconds").into())
    }

    /// Writes the segmentation of the recording `key`.
    ///
    /// # Errors
    /// Fails if the segments are out of order, if the format cannot hold the key or a second
    /// recording, or if writing fails.
    pub fn write(&mut self, key: &str, segmentation: &Segmentation) -> Result<()> {
        let view = SegmentsView { key, segmentation, frame_shift: self.summary.frame_shift };
        view.check()?;
        if self.limits != CueLimits::default()
            && segmentation.segments.iter().any(|it| it.cue.is_some())
        {
            let (flag, needs) =
                ("a limit on cues", "--split sentences, since subtitles keep their own cues");
            return Err(PipelineError::NeedlessFlag { flag, needs }.into());
        }
        self.summary.add(segmentation);
        self.recordings += 1;
        let text = match self.format {
            SegmentFormat::Json => view.to_json(),
            SegmentFormat::Srt => view.to_subtitles(false, self.limits),
            SegmentFormat::Vtt => view.to_subtitles(true, self.limits),
            SegmentFormat::TextGrid => view.to_textgrid(),
            SegmentFormat::Ctm => view.to_ctm()?,
            SegmentFormat::Lhotse => view.to_lhotse(),
            SegmentFormat::Kaldi => {
                self.utterances.extend(view.to_kaldi()?);
                return Ok(());
            }
        };
        let extension = self.format.extension();
        if matches!(self.sink, Destination::File(_)) && extension.is_some() && self.recordings > 1 {
            return Err(PipelineError::DirectoryNeeded.into());
        }
        self.sink
            .write_with(key, extension.unwrap_or_default(), |out| out.write_all(text.as_bytes()))
    }

    /// Hands the files to the job.
    ///
    /// # Errors
    /// Fails on an I/O error.
    pub fn close(self) -> Result<KeptSummary> {
        if let (Destination::Directory(directory), SegmentFormat::Kaldi) = (&self.sink, self.format)
        {
            write_data_directory(directory, self.utterances)?;
        }
        self.sink.close()?;
        Ok(self.summary)
    }
}

/// As Kaldi advises when speakers are not known, each utterance is one.
fn write_data_directory(directory: &OutputDir, mut utterances: Vec<KaldiSegment>) -> Result<()> {
    utterances.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    let table = |name, value: fn(&KaldiSegment) -> String| {
        let line =
            |out: &mut dyn Write, it: &KaldiSegment| writeln!(out, "{} {}", it.id, value(it));
        directory.write_named(name, |out| utterances.iter().try_for_each(|it| line(out, it)))
    };
    table("segments", |it| format!("{} {} {}", it.recording, it.seconds.start, it.seconds.end))?;
    table("text", |it| it.text.clone())?;
    table("utt2spk", |it| it.id.clone())?;
    table("spk2utt", |it| it.id.clone()).map(drop)
}
