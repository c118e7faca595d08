//! Checks of features, and of label timestamps against the features.

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Problem, ProblemKind};
use crate::corpus::{MatrixEntry, Shape, Transcript};
use crate::pipeline::PipelineWarning;

#[derive(Default)]
pub(super) struct FeatureChecks<'a> {
    /// The files whose checksums have been verified.
    verified: HashSet<PathBuf>,
    /// The entries, grouped by feature dimension, kind and period.
    groups: IndexMap<String, (Shape, Vec<&'a MatrixEntry>), RandomState>,
    /// How many transcripts have times, and how many of those start at 0 and have no gap.
    timed: usize,
    contiguous: usize,
    /// These are problems only if the file is meant to label every frame.
    gaps: Vec<Problem>,
}

impl<'a> FeatureChecks<'a> {
    /// Reads `entries` on all threads, and gives the shape of each that has one.
    pub(super) fn read(
        &mut self,
        entries: &'a [MatrixEntry],
        problems: &mut Vec<Problem>,
    ) -> Vec<Option<Shape>> {
        let is_new: Vec<_> =
            entries.iter().map(|entry| self.verified.insert(entry.path().into())).collect();
        let results: Vec<_> =
            entries.par_iter().zip(is_new).map(|(entry, is_new)| inspect(entry, is_new)).collect();
        let record = |(entry, (shape, found)): (&'a MatrixEntry, (Option<Shape>, Vec<Problem>))| {
            problems.extend(found);
            if let Some(shape) = shape.filter(|shape| shape.dim > 0) {
                self.groups
                    .entry(shape.describe_frame())
                    .or_insert((shape, Vec::new()))
                    .1
                    .push(entry);
            }
            shape
        };
        entries.iter().zip(results).map(record).collect()
    }

    pub(super) fn check_coverage(
        &mut self,
        key: &str,
        transcript: &Transcript,
        shape: &Shape,
    ) -> Option<Problem> {
        let runs = transcript.covered_frames(shape.period_or_usual());
        let end = runs.iter().map(|run| run.end).max()?;
        let (place, frames) = (transcript.place(), shape.frames);
        let problem = |what: String| {
            Problem::new(key, ProblemKind::LabelCoverage, format!("{place}: {what}"))
        };
        let ends = || {
            problem(format!("the labels end at frame {end}, but the features have {frames} frames"))
        };
        self.timed += 1;
        match runs[..] {
            [Range { start: 0, .. }] => {
                self.contiguous += 1;
                self.gaps.extend((end < frames).then(ends));
            }
            [Range { start: 0, end }, Range { start, .. }, ..] => {
                self.gaps.push(problem(format!(
                    "a label ends at frame {end}, and the next starts at {start}"
                )));
            }
            _ => self
                .gaps
                .push(problem(format!("the labels start at frame {}, not 0", runs[0].start))),
        }
        (end > frames).then(ends)
    }

    /// Adds the problems that need the whole corpus to detect, and warns if gaps were tolerated.
    pub(super) fn finish(self, problems: &mut Vec<Problem>) -> Option<PipelineWarning> {
        let most_common = self.groups.values().rev().max_by_key(|(_, entries)| entries.len());
        if let Some((expected, examples)) = most_common {
            for (shape, entries) in self.groups.values() {
                for entry in entries {
                    let error = entry.expect_like(shape, examples[0], expected).err();
                    problems
                        .extend(error.map(|error| Problem::of_error(Some(entry.key()), &error)));
                }
            }
        }
        // Word alignments leave out their silences, so gaps are normal in them.
        if 2 * self.contiguous >= self.timed {
            problems.extend(self.gaps);
            return None;
        }
        let example = self.gaps.first()?.detail.clone();
        Some(PipelineWarning::LabelGaps { count: self.gaps.len(), timed: self.timed, example })
    }
}

fn inspect(entry: &MatrixEntry, is_first_of_file: bool) -> (Option<Shape>, Vec<Problem>) {
    let problem = |error| Problem::of_error(Some(entry.key()), &error);
    let in_archive = is_first_of_file.then(|| entry.verify_archive().err().map(problem)).flatten();
    let shape = match entry.shape() {
        Ok(shape) => shape,
        Err(error) => return (None, in_archive.into_iter().chain([problem(error)]).collect()),
    };
    let in_values = entry.read::<f32>().map_or_else(
        |error| Some(problem(error)),
        |matrix| {
            let count = matrix.data().iter().filter(|value| !value.is_finite()).count();
            let at = (count > 0).then(|| matrix.data().iter().position(|value| !value.is_finite()))??;
            let (value, frame, column) = (matrix.data()[at], at / matrix.cols(), at % matrix.cols());
            let detail = format!(
                "{}: {value} in frame {frame}, column {column}; values that are not finite: {count}",
                entry.place()
            );
            Some(Problem::new(entry.key(), ProblemKind::NotFinite, detail))
        },
    );
    (Some(shape), in_archive.into_iter().chain(in_values).collect())
}
