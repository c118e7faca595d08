//! Writing what a search has found: as text or JSON, or with the times of its words.

use std::path::Path;

use crate::corpus::MatrixEntry;
use crate::formats::CueLimits;
use crate::pipeline::{Job, OutputFile, PipelineError, SegmentFormat, SegmentWriter};
use crate::{Hypothesis, Result, Segmentation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum ResultFormat {
    /// A line for each utterance: key word word ...
    Text,
    /// An object for each utterance: key, text, score, partial, and words with times and confidences
    Json,
    /// A line for each word: key, channel, start, duration, word, confidence
    Ctm,
    /// SubRip subtitles
    Srt,
    /// WebVTT subtitles
    Vtt,
    /// For Praat, with sentences and words
    #[cfg_attr(feature = "cli", value(name = "textgrid"))]
    TextGrid,
}

impl ResultFormat {
    const TIMED: [(Self, SegmentFormat); 4] = [
        (Self::Ctm, SegmentFormat::Ctm),
        (Self::Srt, SegmentFormat::Srt),
        (Self::Vtt, SegmentFormat::Vtt),
        (Self::TextGrid, SegmentFormat::TextGrid),
    ];

    /// The format that the extension of `path` names, or else text.
    pub(crate) fn of_path(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        let is_json =
            [".json", ".jsonl"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end));
        let timed =
            Self::TIMED.into_iter().find(|&(_, format)| format == SegmentFormat::of_path(path));
        timed.map_or(if is_json { Self::Json } else { Self::Text }, |(format, _)| format)
    }
}

pub(crate) struct ResultWriter {
    sink: Sink,
    format: ResultFormat,
    frame_shift: Option<f64>,
}

enum Sink {
    Lines(OutputFile),
    Timed(Box<SegmentWriter>),
}

impl ResultWriter {
    /// As for [`SegmentWriter::new`].
    pub(crate) fn new(
        job: &Job,
        format: ResultFormat,
        output: &Path,
        frame_shift: Option<f64>,
        are_many: bool,
        limits: CueLimits,
    ) -> Result<Self> {
        let sink = match ResultFormat::TIMED.into_iter().find(|&(own, _)| own == format) {
            Some((_, timed)) => Sink::Timed(
                SegmentWriter::new(job, timed, output, frame_shift, are_many)?
                    .cue_limits(limits)?
                    .into(),
            ),
            None if limits != CueLimits::default() => {
                return Err(PipelineError::LimitsWithoutCues.into());
            }
            None => Sink::Lines(job.file(output)?),
        };
        Ok(Self { sink, format, frame_shift })
    }

    pub(crate) fn write(&mut self, entry: &MatrixEntry, found: &Hypothesis) -> Result<()> {
        let key = entry.key();
        match &mut self.sink {
            Sink::Lines(file) if self.format == ResultFormat::Text => {
                file.write_with(|out| found.write_text(key, out))
            }
            Sink::Lines(file) => {
                file.write_with(|out| found.write_json(key, self.frame_shift, out))
            }
            Sink::Timed(writer) => {
                let sentences = found.to_segmentation(self.frame_shift.unwrap_or(1.0))?;
                writer.write(key, &Segmentation { frames: entry.shape()?.frames, ..sentences })
            }
        }
    }

    pub(crate) fn close(self) -> Result<()> {
        match self.sink {
            Sink::Lines(file) => file.close(),
            Sink::Timed(writer) => writer.close().map(drop),
        }
    }
}
