//! Statistics of the utterances that were kept and skipped.

use std::fmt;

use crate::corpus::CorpusWarning;
use crate::pipeline::PipelineWarning;
use crate::{Excerpt, Place, Unknowns};

/// An utterance that was left out. It displays as a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Skipped {
    /// Its key.
    pub key: String,
    /// The line that lists it.
    pub place: Place,
    /// Why it was left out.
    pub reason: SkipReason,
}

/// Why an utterance was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum SkipReason {
    /// No transcript has its key.
    NoTranscript,
    /// No matrix has its key.
    NoMatrix,
    /// It has fewer frames than its graph needs.
    TooFewFrames {
        /// The frames that it has.
        frames: usize,
        /// The frames that the shortest path takes.
        needed: usize,
    },
}

/// Counts of the utterances of a corpus that were kept and skipped.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Summary {
    /// The utterances that gave a target.
    pub kept: usize,
    /// The script entries or matrices without a transcript.
    pub without_transcript: usize,
    /// The utterances without a matrix of scores.
    pub without_matrix: usize,
    /// The script entries with too few frames.
    pub too_short: usize,
    /// The transcripts that the script does not list.
    pub unlisted: usize,
    /// The out-of-vocabulary (OOV) units.
    pub unknowns: Unknowns,
    /// The targets without a unit, among those that were kept.
    pub empty: usize,
    /// The warning of the transcripts' reader.
    pub(crate) misread: Option<CorpusWarning>,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} is left out: ", self.place, Excerpt(&self.key))?;
        match self.reason {
            SkipReason::NoTranscript => f.write_str("it has no transcript"),
            SkipReason::NoMatrix => f.write_str("it has no matrix"),
            SkipReason::TooFewFrames { frames, needed } => {
                write!(f, "it has {frames} frames, and its graph needs {needed}")
            }
        }
    }
}

impl Summary {
    /// The number of utterances that were left out.
    pub(crate) fn skipped(&self) -> usize {
        self.without_transcript + self.without_matrix + self.too_short
    }

    pub(crate) fn count(&mut self, reason: &SkipReason) {
        *match reason {
            SkipReason::NoTranscript => &mut self.without_transcript,
            SkipReason::NoMatrix => &mut self.without_matrix,
            SkipReason::TooFewFrames { .. } => &mut self.too_short,
        } += 1;
    }

    /// One warning for each kind of skipped or suspicious data. A clean corpus has none.
    pub fn warnings(&self) -> impl Iterator<Item = PipelineWarning> + use<> {
        let Self { kept, without_transcript, without_matrix, too_short, unlisted, empty, .. } =
            *self;
        let skipped = self.skipped();
        let warnings = [
            (skipped > 0).then_some(PipelineWarning::SkippedUtterances {
                skipped,
                total: kept + skipped,
                without_transcript,
                without_matrix,
                too_short,
            }),
            (unlisted > 0).then_some(PipelineWarning::UnlistedTranscripts(unlisted)),
            self.misread.clone().map(Into::into),
            (empty > 0).then_some(PipelineWarning::EmptyTargets { empty, total: kept }),
            (!self.unknowns.is_empty()).then(|| PipelineWarning::Unknowns(self.unknowns.clone())),
        ];
        warnings.into_iter().flatten()
    }
}
