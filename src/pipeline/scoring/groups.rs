//! Reading the scores of a few utterances at a time.

use std::fmt;
use std::io::Write;

use rayon::prelude::*;
use serde_json::json;

use crate::corpus::{Matrices, Matrix, MatrixEntry};
use crate::pipeline::{PipelineError, PipelineWarning, TargetBatch};
use crate::search::HIGHEST_LOG_PROBABILITY;
use crate::{
    AlignOptions, Alignment, Emissions, Error, ErrorKind, FsaVec, GraphCompiler, LossOptions,
    Place, Result, ScoreError, TokenIds, align, loss,
};

/// A group ends once its scores have this size.
const GROUP_BYTES: usize = 64 << 20;

/// Pairs the batches of [`Targets::with_matrices`](crate::pipeline::Targets::with_matrices) with
/// their scores, which are read as `f32`.
pub struct Scorer<'a> {
    compiler: &'a GraphCompiler,
    matrices: &'a Matrices,
    logits: bool,
    /// Whether the checks for common mistakes have run. They run only once.
    has_checked: bool,
}

impl fmt::Debug for Scorer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorer")
            .field("matrices", &self.matrices.len())
            .field("logits", &self.logits)
            .finish_non_exhaustive()
    }
}

/// Consecutive utterances, with their graphs and scores.
pub struct ScoreGroup<'a> {
    pub(super) keys: &'a [String],
    pub(super) entries: &'a [&'a MatrixEntry],
    pub(super) scores: Vec<Matrix<f32>>,
    graphs: FsaVec,
    logits: bool,
    warnings: &'a mut dyn FnMut(PipelineWarning),
}

impl fmt::Debug for ScoreGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScoreGroup")
            .field("keys", &self.keys)
            .field("logits", &self.logits)
            .finish_non_exhaustive()
    }
}

impl<'a> Scorer<'a> {
    /// Scores the graphs of `compiler` against `matrices`, which may hold `logits`.
    pub fn new(compiler: &'a GraphCompiler, matrices: &'a Matrices, logits: bool) -> Self {
        Self { compiler, matrices, logits, has_checked: false }
    }

    /// Passes `batch` to `work` in groups that fit in memory, and calls `warn` for likely mistakes.
    ///
    /// # Errors
    /// Fails if `batch` was not made for these matrices, a matrix cannot be read, or the graphs
    /// cannot be compiled, or with the error of `work`.
    pub fn for_each_group(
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
        let shapes = in_order(&entries, MatrixEntry::shape)?;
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
            let scores = in_order(&entries[group.clone()], MatrixEntry::read)?;
            if first.frames > 0 && !std::mem::replace(&mut self.has_checked, true) {
                let place = entries[start].place();
                self.likely_mistakes(place, &scores[0], &batch.ids).for_each(&mut warn);
            }
            work(&mut ScoreGroup {
                logits: self.logits,
                keys: &batch.keys[group.clone()],
                entries: &entries[group.clone()],
                scores,
                graphs: self.compiler.compile(&targets)?,
                warnings: &mut warn,
            })?;
            start = group.end;
        }
        Ok(())
    }

    /// Warnings for input that is valid, but probably a mistake.
    fn likely_mistakes(
        &self,
        place: Place,
        scores: &Matrix<f32>,
        targets: &TokenIds,
    ) -> impl Iterator<Item = PipelineWarning> {
        let tokens = self.compiler.tokens();
        let (columns, classes) = (scores.cols(), tokens.num_classes());
        let width = (columns != classes).then(|| PipelineWarning::ScoreWidth {
            place: place.clone(),
            columns,
            classes,
        });
        let highest = HIGHEST_LOG_PROBABILITY as f32;
        let positive = (!self.logits && scores.data().iter().any(|&score| score > highest))
            .then(|| PipelineWarning::PositiveScores(place.clone()));
        let has_word_ends = self.compiler.vocabulary().is_none()
            && self.compiler.tokenizer().delimiter().is_none()
            && (0..targets.len()).any(|index| targets.words(index).len() > 1);
        let is_unused =
            |symbol: &&str| tokens.id(symbol).is_some_and(|id| !targets.flat().contains(&id));
        let delimiter = tokens.usual_delimiter().filter(is_unused).filter(|_| has_word_ends);
        let delimiter =
            delimiter.map(|symbol| PipelineWarning::DelimiterNotInTargets { place, symbol });
        [width, positive, delimiter].into_iter().flatten()
    }
}

/// Reads in parallel. If several entries fail, returns the error of the first.
fn in_order<T: Send>(
    entries: &[&MatrixEntry],
    read: fn(&MatrixEntry) -> Result<T>,
) -> Result<Vec<T>> {
    entries.par_iter().map(|entry| read(entry)).collect::<Vec<_>>().into_iter().collect()
}

impl ScoreGroup<'_> {
    /// Writes a line of JSON for each utterance: `key`, `frames`, and `loss`, which is null unless
    /// it is finite.
    ///
    /// # Errors
    /// Fails if the scores lack a class of their graph, on a CUDA error, or if writing to `out`
    /// fails.
    pub fn write_losses(&mut self, mut out: impl Write) -> Result<()> {
        let options = LossOptions::default().logits(self.logits).gradient(false);
        let losses = self.score(|graphs, emissions| loss(graphs, emissions, options))?;
        for (index, &loss) in losses.values().iter().enumerate() {
            self.warn_unless_finite(index, loss);
            let (key, frames) = (&self.keys[index], self.scores[index].rows());
            writeln!(out, "{}", json!({"key": key, "frames": frames, "loss": loss}))?;
        }
        Ok(())
    }

    pub(super) fn align(&mut self, options: AlignOptions) -> Result<Vec<Alignment>> {
        let options = options.logits(self.logits);
        let alignments = self.score(|graphs, emissions| align(graphs, emissions, options))?;
        (0..alignments.len())
            .for_each(|index| self.warn_unless_finite(index, alignments[index].score));
        Ok(alignments)
    }

    pub(super) fn warn(&mut self, warning: PipelineWarning) {
        (self.warnings)(warning);
    }

    /// Runs `score`, and adds the utterance's key and file to an error about a missing class.
    fn score<T>(&self, score: impl Fn(&FsaVec, &Emissions<'_, f32>) -> Result<T>) -> Result<T> {
        // Kaldi's empty matrix has no columns either.
        let classes =
            Some(self.scores[0].cols()).filter(|&cols| cols > 0).unwrap_or(i32::MAX as usize);
        let emissions = Emissions::from_matrices(self.scores.iter().map(Matrix::data), classes)?;
        score(&self.graphs, &emissions).map_err(|error| match error.kind() {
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
        let frames = self.scores[index].rows();
        self.warn(match self.graphs.get(index).ok().and_then(|graph| graph.min_frames()) {
            Some(needed) if needed > frames => {
                PipelineWarning::TooFewFrames { place, key, frames, needed }
            }
            _ => PipelineWarning::ZeroProbability { place, key, frames },
        });
    }
}
