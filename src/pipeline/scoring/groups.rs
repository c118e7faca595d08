//! Reading the scores of a few utterances at a time.

use std::fmt;
use std::io::Write;

use rayon::prelude::*;
use serde_json::json;

use super::spoken::align_script;
use crate::corpus::{Matrices, Matrix, MatrixEntry, Transcript};
use crate::pipeline::transducer::{Transducer, align_texts};
use crate::pipeline::{PipelineError, PipelineWarning, TargetBatch};
use crate::text::Reader;
use crate::threads::in_order;
use crate::{
    AlignOptions, Alignment, Emissions, Error, ErrorKind, FsaVec, GraphCompiler, LossOptions,
    ModelOutput, Readings, Result, ScoreError, align, loss,
};

/// A group ends once its scores have this size.
const GROUP_BYTES: usize = 64 << 20;

/// Pairs the batches of [`Targets::with_matrices`](crate::pipeline::Targets::with_matrices) with
/// their scores, which are read as `f32`.
pub(crate) struct Scorer<'a> {
    compiler: &'a GraphCompiler,
    matrices: &'a Matrices,
    output: ModelOutput,
    reader: Option<&'a Reader<'a>>,
    /// With it, the scores are its encoder's output.
    transducer: Option<Transducer>,
    /// Whether the width of the scores has been checked, which is done once.
    has_checked: bool,
}

impl fmt::Debug for Scorer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorer")
            .field("matrices", &self.matrices.len())
            .field("output", &self.output)
            .finish_non_exhaustive()
    }
}

/// Consecutive utterances, with their graphs and scores.
pub(crate) struct ScoreGroup<'a> {
    pub(super) keys: &'a [String],
    pub(super) entries: &'a [&'a MatrixEntry],
    pub(super) scores: Vec<Matrix<f32>>,
    graphs: FsaVec,
    compiler: &'a GraphCompiler,
    transcripts: &'a [Transcript],
    reader: Option<&'a Reader<'a>>,
    output: &'a ModelOutput,
    transducer: Option<&'a Transducer>,
    /// Of each utterance, without its padding. Scoring finds them.
    pub(super) frames: Vec<usize>,
    warnings: &'a mut dyn FnMut(PipelineWarning),
}

impl fmt::Debug for ScoreGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScoreGroup").field("keys", &self.keys).finish_non_exhaustive()
    }
}

impl<'a> Scorer<'a> {
    /// Scores the graphs of `compiler` against `matrices`. `logits` is as for [`ModelOutput::logits`].
    pub(crate) fn new(
        compiler: &'a GraphCompiler,
        matrices: &'a Matrices,
        logits: Option<bool>,
        reader: Option<&'a Reader<'a>>,
        transducer: Option<Transducer>,
    ) -> Self {
        let output = ModelOutput::new(compiler.tokenizer()).logits(logits);
        Self { compiler, matrices, output, reader, has_checked: transducer.is_some(), transducer }
    }

    /// Passes `batch` to `work` in groups that fit in memory, and calls `warn` for likely mistakes.
    ///
    /// # Errors
    /// Fails if `batch` was not made for these matrices, a matrix cannot be read, or the graphs
    /// cannot be compiled, or with the error of `work`.
    pub(crate) fn for_each_group(
        &mut self,
        batch: &TargetBatch,
        mut warn: impl FnMut(String),
        mut work: impl FnMut(&mut ScoreGroup<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut warn = |warning: PipelineWarning| warn(warning.to_string());
        let entry = |&position: &usize| self.matrices.entries().get(position);
        let entries: Option<Vec<_>> = batch.positions.iter().map(entry).collect();
        let entries = entries.filter(|entries| entries.len() == batch.keys.len());
        let entries = entries.ok_or(ScoreError::OtherScores)?;
        let shapes = in_order(entries.par_iter().map(|entry| entry.shape()))?;
        let mut start = 0;
        while let Some(first) = shapes.get(start) {
            let mut bytes = 0;
            let fits = shapes[start..].iter().take_while(|shape| {
                let fits = bytes < GROUP_BYTES && shape.dim == first.dim;
                bytes += shape.frames * shape.dim * size_of::<f32>();
                fits
            });
            let group = start..start + fits.count();
            let targets = batch.ids.select(&group.clone().collect::<Vec<_>>())?;
            let scores = in_order(entries[group.clone()].par_iter().map(|entry| entry.read()))?;
            let (columns, classes) = (first.dim, self.compiler.tokens().num_classes());
            let is_first = first.frames > 0 && !std::mem::replace(&mut self.has_checked, true);
            work(&mut ScoreGroup {
                output: &self.output,
                transducer: self.transducer.as_ref(),
                compiler: self.compiler,
                transcripts: &batch.transcripts[group.clone()],
                reader: self.reader,
                frames: Vec::new(),
                keys: &batch.keys[group.clone()],
                entries: &entries[group.clone()],
                scores,
                graphs: self.compiler.compile(&targets)?,
                warnings: &mut warn,
            })?;
            if is_first && columns != classes {
                warn(PipelineWarning::ScoreWidth {
                    place: entries[start].place(),
                    columns,
                    classes,
                });
            }
            start = group.end;
        }
        Ok(())
    }
}

impl ScoreGroup<'_> {
    /// Writes a line of JSON for each utterance: `key`, `frames`, and `loss`, which is null unless
    /// it is finite.
    ///
    /// # Errors
    /// Fails if the scores lack a class of their graph, on a CUDA error, or if writing to `out`
    /// fails.
    pub(crate) fn write_losses(&mut self, mut out: impl Write) -> Result<()> {
        let options = LossOptions::default().gradient(false);
        let losses = self
            .score(|graphs, emissions, logits| loss(graphs, emissions, options.logits(logits)))?;
        for (index, &loss) in losses.values().iter().enumerate() {
            self.warn_unless_finite(index, loss);
            let (key, frames) = (&self.keys[index], self.frames[index]);
            writeln!(out, "{}", json!({"key": key, "frames": frames, "loss": loss}))?;
        }
        Ok(())
    }

    pub(super) fn align(&mut self, options: AlignOptions) -> Result<Vec<Alignment>> {
        let alignments = match self.transducer {
            Some(transducer) => self.align_by_transducer(transducer),
            None => self.align_by_ctc(options),
        }?;
        (0..alignments.len())
            .for_each(|index| self.warn_unless_finite(index, alignments[index].score));
        Ok(alignments)
    }

    fn align_by_transducer(&mut self, transducer: &Transducer) -> Result<Vec<Alignment>> {
        let (readings, (mut network, frames)) =
            (Readings::default(), transducer.start(&self.scores)?);
        let own = Reader::new(self.compiler.tokenizer(), &readings);
        let texts: Vec<_> = self.transcripts.iter().map(Transcript::text).collect();
        self.frames = frames;
        let found = align_texts(
            &transducer.decoder,
            &mut *network,
            &self.frames,
            &texts,
            self.reader.unwrap_or(&own),
        )?;
        Ok(found.into_iter().map(|(alignment, _)| alignment).collect())
    }

    fn align_by_ctc(&mut self, options: AlignOptions) -> Result<Vec<Alignment>> {
        let mut alignments = self
            .score(|graphs, emissions, logits| align(graphs, emissions, options.logits(logits)))?;
        let (compiler, output) = (self.compiler, self.output);
        if let Some(reader) = self.reader {
            let each = alignments.par_iter_mut().zip(self.transcripts).zip(&self.scores);
            each.try_for_each(|((alignment, transcript), scores)| -> Result<()> {
                let script = reader.transcript(transcript.text());
                if script.has_choices() && scores.rows() > 0 {
                    let emissions = Emissions::from_matrices([scores.data()], scores.cols())?;
                    (*alignment, _) = output.read(&emissions, |emissions, logits| {
                        align_script(compiler, reader, script, emissions, options.logits(logits))
                    })?;
                }
                Ok(())
            })?;
        }
        Ok(alignments)
    }

    pub(super) fn warn(&mut self, warning: PipelineWarning) {
        (self.warnings)(warning);
    }

    /// Runs `score`, and adds the utterance's key or file to an error about its classes.
    fn score<T>(
        &mut self,
        score: impl Fn(&FsaVec, &Emissions<'_, f32>, bool) -> Result<T>,
    ) -> Result<T> {
        // Kaldi's empty matrix has no columns either.
        let classes =
            Some(self.scores[0].cols()).filter(|&cols| cols > 0).unwrap_or(i32::MAX as usize);
        let emissions = Emissions::from_matrices(self.scores.iter().map(Matrix::data), classes)?;
        let scored = self.output.read(&emissions, |emissions, logits| {
            self.frames = emissions.lengths().into();
            score(&self.graphs, emissions, logits)
        });
        scored.map_err(|error| match error.kind() {
            ErrorKind::Decode(_) => {
                let is_refused = |scores: &Matrix<f32>| {
                    let own = Emissions::from_matrices([scores.data()], classes);
                    own.and_then(|own| self.output.read(&own, |_, _| Ok(()))).is_err()
                };
                let index = self.scores.iter().position(is_refused).unwrap_or(0);
                error.map_place(|_| self.entries[index].place())
            }
            &ErrorKind::Score(ScoreError::LabelOutOfRange { utterance, label, classes }) => {
                let key = self.keys[utterance].clone();
                Error::at(
                    self.entries[utterance].place(),
                    PipelineError::TooFewClasses { key, label, classes },
                )
            }
            _ => error,
        })
    }

    fn warn_unless_finite(&mut self, index: usize, score: f64) {
        if score.is_finite() {
            return;
        }
        let (place, key) = (self.entries[index].place(), self.keys[index].clone());
        if score.is_nan() {
            return self.warn(PipelineWarning::NonFiniteScores { place, key });
        }
        let frames = self.frames[index];
        if self.transducer.is_some() && frames > 0 {
            return self.warn(PipelineWarning::TextIsNotHeard { place, key });
        }
        self.warn(match self.graphs.get(index).ok().and_then(|graph| graph.min_frames()) {
            Some(needed) if needed > frames => {
                PipelineWarning::TooFewFrames { place, key, frames, needed }
            }
            _ => PipelineWarning::ZeroProbability { place, key, frames },
        });
    }
}
