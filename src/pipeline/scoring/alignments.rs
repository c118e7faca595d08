//! Forced alignment of a corpus, written to files.

use std::path::Path;

use super::ScoreGroup;
use crate::corpus::{CorpusError, MlfEntry, MlfLabel, MlfWriter};
use crate::formats::AlignmentView;
use crate::pipeline::{Destination, Job, KeptSummary, OutputFile, PipelineError};
use crate::{AlignOptions, Alignment, GraphCompiler, Result, SymbolTable};

/// HTK's time units (100 ns) per second.
const HTK_UNITS: f64 = 1e7;

/// A way to store alignments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub(crate) enum AlignmentFormat {
    /// A JSON object for each utterance: key, score, confidence, path, tokens, words
    #[default]
    Json,
    /// A line for each word: key, channel, start, duration, word, confidence
    Ctm,
    /// A file for each utterance, for Praat, with words and tokens
    #[cfg_attr(feature = "cli", value(name = "textgrid"))]
    TextGrid,
    /// An HTK label file of words, with their log-probabilities
    Mlf,
}

impl AlignmentFormat {
    /// The format that the extension of `path` names, or else JSON.
    pub(crate) fn of_path(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        let mut named =
            [(".ctm", Self::Ctm), (".textgrid", Self::TextGrid), (".mlf", Self::Mlf)].into_iter();
        named
            .find(|(end, _)| name.trim_end_matches(".gz").ends_with(end))
            .map_or(Self::Json, |it| it.1)
    }
}

/// Aligns groups of utterances and writes the results. Only JSON lists those that have no path.
#[derive(Debug)]
#[must_use]
pub(crate) struct AlignmentWriter<'a> {
    format: AlignmentFormat,
    tokens: &'a SymbolTable,
    sink: Destination,
    mlf: Option<MlfWriter>,
    frame_shift: Option<f64>,
    /// That of the model's files, which only the formats without frames take.
    model_frame_shift: Option<f64>,
    /// The pending plot: its file, and the key of its utterance.
    plot: Option<(OutputFile, Option<String>)>,
    min_confidence: Option<f64>,
    summary: KeptSummary,
}

impl<'a> AlignmentWriter<'a> {
    /// Creates the output. For TextGrids it is a directory, unless `output` is `-` or ends in
    /// `.TextGrid`, in which case it can hold only one utterance.
    ///
    /// # Errors
    /// Fails if the output cannot be created.
    pub(crate) fn new(
        job: &Job,
        format: AlignmentFormat,
        units: &'a GraphCompiler,
        output: &Path,
    ) -> Result<Self> {
        let is_one_grid =
            output.extension().is_some_and(|end| end.eq_ignore_ascii_case("textgrid"));
        let mut mlf = None;
        let sink =
            if format == AlignmentFormat::TextGrid && !is_one_grid && output.as_os_str() != "-" {
                Destination::Directory(job.directory(output)?)
            } else {
                let mut file = job.file(output)?;
                if format == AlignmentFormat::Mlf {
                    file.write_with(|out| MlfWriter::start(out).map(|writer| mlf = Some(writer)))?;
                }
                Destination::File(file)
            };
        Ok(Self {
            format,
            tokens: units.tokens(),
            sink,
            mlf,
            frame_shift: None,
            model_frame_shift: units.tokenizer().frame_shift(),
            plot: None,
            min_confidence: None,
            summary: KeptSummary::default(),
        })
    }

    /// Sets the frame shift, so that timestamps are in seconds. Without it, JSON counts frames, and
    /// the other formats take that of the model's folder or of an HTK file, or else fail.
    pub(crate) fn frame_shift(self, seconds: f64) -> Self {
        Self { frame_shift: Some(seconds), ..self }
    }

    /// Leaves out the utterances with no path, or with a lower [`Alignment::confidence`].
    pub(crate) fn min_confidence(self, min_confidence: f64) -> Self {
        Self { min_confidence: Some(min_confidence), ..self }
    }

    /// How many utterances and frames have been kept so far.
    pub(crate) fn summary(&self) -> KeptSummary {
        KeptSummary { frame_shift: self.frame_shift.or(self.model_frame_shift), ..self.summary }
    }

    /// Also draws the utterance `key`, or the first that has a path, as SVG.
    pub(crate) fn plot(self, file: OutputFile, key: Option<String>) -> Self {
        Self { plot: Some((file, key)), ..self }
    }

    /// Aligns and writes a group.
    ///
    /// # Errors
    /// Fails if the scores lack a class of their graph, on a CUDA error, if the frame shift is
    /// invalid or is needed and unknown, if the format cannot hold a key, a word or a second TextGrid, or if writing fails.
    pub(crate) fn write(
        &mut self,
        group: &mut ScoreGroup<'_>,
        options: AlignOptions,
    ) -> Result<()> {
        for (index, alignment) in group.align(options)?.iter().enumerate() {
            let (key, has_path) = (&group.keys[index], alignment.score.is_finite());
            let is_kept = self.count(alignment, group.frames[index]);
            if !is_kept && (self.format != AlignmentFormat::Json || self.min_confidence.is_some()) {
                continue;
            }
            let mut view = AlignmentView::new(alignment).tokens(self.tokens);
            if let Some(seconds) = self.shift_of(group, index)? {
                view = view.frame_shift(seconds)?;
            }
            let is_wanted = |plot: &mut (_, Option<String>)| {
                has_path && plot.1.as_ref().is_none_or(|k| k == key)
            };
            if let Some((mut file, _)) = self.plot.take_if(is_wanted) {
                let (scores, classes) = (group.scores[index].data(), group.scores[index].cols());
                let picture = view.to_svg(&scores[..group.frames[index] * classes], classes)?;
                file.write_with(|out| out.write_all(picture.as_bytes()))?;
                file.close()?;
            }
            self.write_one(key, alignment, view)?;
        }
        Ok(())
    }

    /// Adds an utterance to the summary, and says whether it is kept.
    fn count(&mut self, alignment: &Alignment, frames: usize) -> bool {
        let has_path = alignment.score.is_finite();
        let is_kept = has_path && self.min_confidence.is_none_or(|it| alignment.confidence() >= it);
        self.summary.kept += usize::from(is_kept);
        self.summary.unspoken += usize::from(!has_path);
        self.summary.rejected += usize::from(has_path && !is_kept);
        self.summary.kept_frames += if is_kept { frames } else { 0 };
        self.summary.frames += frames;
        is_kept
    }

    fn shift_of(&self, group: &ScoreGroup<'_>, index: usize) -> Result<Option<f64>> {
        if self.frame_shift.is_some() || self.format == AlignmentFormat::Json {
            return Ok(self.frame_shift);
        }
        let stated = group.entries[index].shape()?.period.filter(|&period| period > 0);
        let seconds = self.model_frame_shift.or(stated.map(|period| f64::from(period) / HTK_UNITS));
        Ok(Some(seconds.ok_or(PipelineError::NoFrameShift)?))
    }

    fn write_one(
        &mut self,
        key: &str,
        alignment: &Alignment,
        view: AlignmentView<'_>,
    ) -> Result<()> {
        let file = match &mut self.sink {
            Destination::File(file) => file,
            Destination::Directory(directory) => {
                let grid = view.to_textgrid();
                return directory
                    .write_with(key, "TextGrid", |out| out.write_all(grid.as_bytes()))
                    .map(drop);
            }
        };
        let text = match (self.format, self.mlf) {
            // In an MLF pattern, these would be wildcards or a path separator.
            (_, Some(_)) if key.contains(['*', '?', '\\']) => {
                return Err(
                    CorpusError::UnwritableName { format: "an MLF", name: key.into() }.into()
                );
            }
            (_, Some(mlf)) => {
                return file.write_with(|out| mlf.write(&mlf_entry(key, alignment, view), out));
            }
            (AlignmentFormat::TextGrid, _) if self.summary.kept > 1 => {
                return Err(PipelineError::SeveralTextGrids.into());
            }
            (AlignmentFormat::TextGrid, _) => view.to_textgrid(),
            (AlignmentFormat::Ctm, _) => view.to_ctm(key)?,
            _ => view.to_json(key) + "\n",
        };
        file.write_with(|out| out.write_all(text.as_bytes()))
    }

    /// Hands the files to the job.
    ///
    /// # Errors
    /// Fails if the utterance to plot was not aligned, if nothing was aligned and the format is not
    /// JSON, or on an I/O error.
    pub(crate) fn close(self) -> Result<()> {
        if let Some((_, Some(key))) = self.plot {
            return Err(PipelineError::NothingToPlot(key).into());
        }
        if self.summary.kept + self.summary.rejected == 0
            && (self.format != AlignmentFormat::Json || self.plot.is_some())
        {
            return Err(PipelineError::NothingAligned.into());
        }
        self.sink.close()
    }
}

fn mlf_entry(key: &str, alignment: &Alignment, view: AlignmentView<'_>) -> MlfEntry {
    let time = |frame| (view.time(frame) * HTK_UNITS).round();
    let labels = alignment.words.iter().map(|span| {
        let label = MlfLabel::new(&span.word).with_times(time(span.start), time(span.end));
        match &alignment.frame_scores[span.start..span.end] {
            scores if scores.is_empty() || span.wildcard => label,
            scores => label.with_score(scores.iter().sum()),
        }
    });
    MlfEntry::for_key(key, "rec", labels.collect())
}
