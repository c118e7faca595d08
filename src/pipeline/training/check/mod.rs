//! Corpus validation: finds the problems that would stop training, before it starts.

mod features;
mod problem;
mod texts;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Subsampling;
use crate::corpus::{
    CorpusError, Matrices, MatrixEntry, ReadOptions, TranscriptIndex, Transcripts,
};
use crate::formats::AlignmentView;
use crate::pipeline::{PipelineError, PipelineWarning};
use crate::{Error, ErrorKind, GraphCompiler, Place, Result, TextError};
use features::FeatureChecks;
pub use problem::{Problem, ProblemKind};
use texts::{Text, TextChecks};

/// The number of utterances between progress reports.
const STEP: usize = 256;

/// Validates a corpus in one pass, continuing after each problem.
#[derive(Clone, Debug)]
#[must_use]
#[doc(hidden)]
pub struct Check {
    transcripts: PathBuf,
    features: Option<PathBuf>,
    options: ReadOptions,
    subsampling: Subsampling,
    frame_shift: Option<f64>,
}

/// What a [`Check`] found. It displays as a one-line summary.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Checked {
    /// The utterances that were looked at.
    pub utterances: usize,
    /// The frames of those whose features have a valid header.
    pub frames: usize,
    /// The problems, in the order in which they were found.
    pub problems: Vec<Problem>,
    /// Warnings about input that is suspicious but may be correct.
    pub warnings: Vec<String>,
}

impl Check {
    /// Checks the transcripts alone.
    pub fn new(transcripts: impl Into<PathBuf>, options: &ReadOptions) -> Self {
        let (transcripts, options) = (transcripts.into(), options.clone());
        Self {
            transcripts,
            features: None,
            options,
            subsampling: Subsampling::default(),
            frame_shift: None,
        }
    }

    /// Checks them against these features, which are anything that [`Matrices::open`] takes.
    pub fn features(self, features: Option<&Path>) -> Self {
        Self { features: features.map(Into::into), ..self }
    }

    /// Sets the network's subsampling.
    pub fn subsampling(self, subsampling: Subsampling) -> Self {
        Self { subsampling, ..self }
    }

    /// Sets the frame shift in seconds, before subsampling. Without features, it converts a
    /// manifest's durations to frame counts, to find transcripts that are too long for their audio.
    ///
    /// # Errors
    /// Fails unless `seconds` is between 1e-7 and 1e4.
    pub fn frame_shift(self, seconds: f64) -> Result<Self> {
        AlignmentView::check_frame_shift(seconds)?;
        Ok(Self { frame_shift: Some(seconds), ..self })
    }

    /// Runs the check, calling `progress` with the fraction done if that is known.
    ///
    /// # Errors
    /// Fails only if a file is empty or cannot be read as a whole, or needs a level or a script
    /// dialect to be specified. Problems with single utterances are returned in [`Checked`].
    pub fn run(
        &self,
        compiler: &GraphCompiler,
        mut progress: impl FnMut(Option<f64>),
    ) -> Result<Checked> {
        let mut source = Transcripts::open(&self.transcripts, &self.options)?;
        let mut texts = TextChecks::new(compiler.lenient(), self.subsampling, self.frame_shift);
        let mut checked = Checked::default();
        match &self.features {
            None => check_alone(&mut source, &mut texts, &mut checked, &mut progress)?,
            Some(path) => {
                self.check_joined(path, &mut source, &mut texts, &mut checked, &mut progress)?
            }
        }
        texts.finish(&mut checked);
        if checked.utterances == 0 && checked.problems.is_empty() {
            return Err(Error::at(Place::file(&self.transcripts), TextError::Empty("transcripts")));
        }
        checked.warn(source.warning().map(Into::into));
        Ok(checked)
    }

    fn check_joined(
        &self,
        path: &Path,
        source: &mut Transcripts,
        texts: &mut TextChecks,
        checked: &mut Checked,
        progress: &mut dyn FnMut(Option<f64>),
    ) -> Result<()> {
        let problems = &mut checked.problems;
        let mut index = TranscriptIndex::read(source, &mut note_in(problems), |_| progress(None))?;
        let matrices = Matrices::open_with(path, &self.options, &mut note_in(problems))?;
        // An entry that was reported as malformed is not reported as missing too.
        let faulty: HashSet<String> = problems.iter().filter_map(|p| p.key.clone()).collect();
        let is_faulty = |key: &str| {
            faulty.contains(key)
                || key.rsplit_once('/').is_some_and(|(_, stem)| faulty.contains(stem))
        };

        let (mut joined, mut missing) = (Vec::new(), Vec::new());
        for entry in matrices.entries() {
            let found = index.join(entry);
            match &found {
                Err(error) => problems.push(Problem::of_error(Some(entry.key()), error)),
                Ok(None) if !is_faulty(entry.key()) => {
                    let detail = format!("{}: no transcript has this key", entry.place());
                    missing.push(Problem::new(entry.key(), ProblemKind::MissingTranscript, detail));
                }
                Ok(_) => {}
            }
            joined.push(found.ok().flatten());
        }
        let joins_none = missing.len() == matrices.len();
        match joins_none.then(|| index.explain_mismatch(matrices.entries())).flatten() {
            Some(cause) => {
                let key = matrices.entries().first().map(MatrixEntry::key);
                problems.push(Problem::of_error(key, &Error::at(matrices.place(), cause)));
            }
            None => {
                problems.extend(missing);
                problems.extend(index.unused().filter(|t| !is_faulty(t.key())).map(|transcript| {
                    let detail = format!(
                        "{}: {} does not list this key",
                        transcript.place(),
                        matrices.place()
                    );
                    Problem::new(transcript.key(), ProblemKind::MissingFeatures, detail)
                }));
            }
        }

        let mut features = FeatureChecks::default();
        for (entries, joined) in matrices.entries().chunks(STEP).zip(joined.chunks(STEP)) {
            let shapes = features.read(entries, problems);
            checked.frames += shapes.iter().flatten().map(|shape| shape.frames).sum::<usize>();
            let mut batch = Vec::new();
            for ((entry, shape), position) in entries.iter().zip(shapes).zip(joined) {
                let Some(transcript) = position.map(|position| &index[position]) else { continue };
                problems.extend(
                    shape.and_then(|s| features.check_coverage(entry.key(), transcript, &s)),
                );
                batch.push(Text { key: entry.key(), transcript, shape });
            }
            texts.check(&batch, problems);
            checked.utterances += entries.len();
            progress(Some(checked.utterances as f64 / matrices.len() as f64));
        }
        let gaps = features.finish(problems);
        // Check transcripts without features too, so that one run reports everything.
        let unused: Vec<_> =
            index.unused().map(|t| Text { key: t.key(), transcript: t, shape: None }).collect();
        unused.chunks(STEP).for_each(|batch| texts.check(batch, problems));
        checked.warn(gaps);
        Ok(())
    }
}

fn check_alone(
    source: &mut Transcripts,
    texts: &mut TextChecks,
    checked: &mut Checked,
    progress: &mut dyn FnMut(Option<f64>),
) -> Result<()> {
    loop {
        let next = || source.read(&mut note_in(&mut checked.problems)).transpose();
        let transcripts: Vec<_> = std::iter::from_fn(next).take(STEP).collect::<Result<_>>()?;
        if transcripts.is_empty() {
            return Ok(());
        }
        let batch: Vec<_> =
            transcripts.iter().map(|t| Text { key: t.key(), transcript: t, shape: None }).collect();
        texts.check(&batch, &mut checked.problems);
        checked.utterances += batch.len();
        progress(source.progress());
    }
}

/// Records errors as problems, except those that call for a flag and would repeat on every line.
fn note_in(problems: &mut Vec<Problem>) -> impl FnMut(Option<&str>, Error) -> Result<()> {
    |key, error| match error.kind() {
        ErrorKind::Corpus(
            CorpusError::AmbiguousLevel | CorpusError::AmbiguousScriptLine { .. },
        ) => Err(error),
        _ => {
            problems.push(Problem::of_error(key, &error));
            Ok(())
        }
    }
}

impl Checked {
    fn warn(&mut self, warnings: impl IntoIterator<Item = PipelineWarning>) {
        self.warnings.extend(warnings.into_iter().map(|warning| warning.to_string()));
    }

    /// Converts the outcome to a `Result`.
    ///
    /// # Errors
    /// Fails if any problem was found, with a count of each kind.
    pub(crate) fn verdict(&self) -> Result<()> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.problems.iter().for_each(|problem| *counts.entry(problem.kind).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        if counts.is_empty() {
            Ok(())
        } else {
            Err(PipelineError::Problems(counts.join(", ")).into())
        }
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "utterances: {}, ", self.utterances)?;
        if self.frames > 0 {
            write!(f, "frames: {}, ", self.frames)?;
        }
        write!(f, "problems: {}", self.problems.len())
    }
}
