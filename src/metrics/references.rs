//! Computing the word error rate (WER) against reference transcripts.

use std::fmt;
use std::path::Path;

use foldhash::HashMap;

use crate::corpus::{Matrices, ReadOptions, TranscriptIndex, Transcripts};
use crate::error::InFile;
use crate::{ErrorRate, Hypothesis, Result, TextError};
use crate::{Lattice, MetricsWarning};

/// The transcripts of the utterances that are decoded, and the errors so far.
pub(crate) struct References {
    index: TranscriptIndex,
    /// Each transcript's position in the index, by the key of its scores.
    positions: HashMap<String, usize>,
    rate: ErrorRate,
    oracle: ErrorRate,
    has_lattices: bool,
    warnings: Vec<MetricsWarning>,
}

impl fmt::Debug for References {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("References")
            .field("utterances", &self.positions.len())
            .field("rate", &self.rate)
            .finish_non_exhaustive()
    }
}

impl References {
    /// Reads the reference transcripts for `matrices`.
    ///
    /// # Errors
    /// Fails if the transcripts cannot be read or are malformed, no matrix has a transcript, or two
    /// matrices would share one.
    pub(crate) fn open(
        path: impl AsRef<Path>,
        matrices: &Matrices,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut source = Transcripts::open(&path, options)?;
        let mut index = TranscriptIndex::read(&mut source, &mut |_, error| Err(error), |_| {})?;
        let (mut positions, mut lacking) = (HashMap::default(), Vec::new());
        for entry in matrices.entries() {
            match index.join(entry)? {
                Some(position) => _ = positions.insert(entry.key().into(), position),
                None => lacking.push(entry.key()),
            }
        }
        if positions.is_empty() {
            return match index.explain_mismatch(matrices.entries()) {
                Some(cause) => Err(cause).in_file(path),
                None => Err(TextError::Empty("transcripts of these scores")).in_file(path),
            };
        }
        let unused: Vec<&str> = index.unused().map(|transcript| transcript.key()).collect();
        let warnings = [
            source.warning().map(Into::into),
            unscored(&lacking, "reference"),
            unscored(&unused, "scores"),
        ];
        let warnings = warnings.into_iter().flatten().collect();
        let (rate, oracle) = Default::default();
        Ok(Self { index, positions, rate, oracle, has_lattices: false, warnings })
    }

    /// Replaces the running count with `rate`, which says how texts are compared.
    pub(crate) fn count_by(&mut self, rate: ErrorRate) {
        (self.oracle, self.rate, self.has_lattices) = (rate.clone(), rate, false);
    }

    /// The transcript of the scores `key`.
    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        Some(self.index[*self.positions.get(key)?].text())
    }

    /// All transcripts that have scores, in any order.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.positions.values().map(|&position| self.index[position].text())
    }

    /// Warnings for utterances that lack a reference or scores, and for labels that may have been
    /// misread.
    pub(crate) fn warnings(&self) -> &[MetricsWarning] {
        &self.warnings
    }

    /// Counts the errors of one utterance, if it has a reference.
    pub(crate) fn add(&mut self, key: &str, found: &Hypothesis, lattice: Option<&Lattice>) {
        if let Some(&position) = self.positions.get(key) {
            let reference = self.index[position].text();
            self.rate.add(reference, &found.text());
            if let Some(lattice) = lattice {
                self.oracle.add_oracle(reference, lattice);
                self.has_lattices = true;
            }
        }
    }

    /// The errors so far.
    pub(crate) fn rate(&self) -> &ErrorRate {
        &self.rate
    }

    /// The oracle error rate, if the results had lattices.
    pub(crate) fn oracle(&self) -> Option<&ErrorRate> {
        self.has_lattices.then_some(&self.oracle)
    }
}

fn unscored(keys: &[&str], missing: &'static str) -> Option<MetricsWarning> {
    Some(MetricsWarning::Unscored { count: keys.len(), first: keys.first()?.to_string(), missing })
}
