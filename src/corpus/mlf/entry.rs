//! What an MLF holds.

use std::path::Path;
use std::sync::Arc;

use super::MlfLabel;
use crate::corpus::{CorpusError, Level};
use crate::{Error, Place, Result};

/// A pattern and its labels.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct MlfEntry {
    /// The name of the label file that it stands for, perhaps with wildcards.
    pub pattern: String,
    /// Complete transcriptions, best first. Each has its labels in reading order: a label of level
    /// 1 starts a line, and a higher one follows the first label that it covers.
    pub alternatives: Vec<Vec<MlfLabel>>,
    /// The line of the pattern, if it was read.
    pub(in crate::corpus) line: u64,
}

/// Source line numbers are ignored.
impl PartialEq for MlfEntry {
    fn eq(&self, other: &Self) -> bool {
        self.pattern == other.pattern && self.alternatives == other.alternatives
    }
}

impl MlfEntry {
    /// An entry with one transcription.
    pub fn new(pattern: impl Into<String>, labels: Vec<MlfLabel>) -> Self {
        Self { pattern: pattern.into(), alternatives: vec![labels], line: 0 }
    }

    /// The entry that HTK finds for the utterance `key`. The extension is `lab` for references and
    /// `rec` for results.
    pub fn for_key(key: &str, extension: &str, labels: Vec<MlfLabel>) -> Self {
        // HTK compares what follows `*/` with the last component of a name alone.
        let directory = if key.contains('/') { "" } else { "*/" };
        Self::new(format!("{directory}{key}.{extension}"), labels)
    }

    /// The labels of the first alternative.
    pub fn best(&self) -> &[MlfLabel] {
        self.alternatives.first().map_or(&[], Vec::as_slice)
    }

    /// The labels that `level` picks from the first alternative.
    pub(in crate::corpus) fn best_at(
        &self,
        level: Option<Level>,
        path: &Arc<Path>,
    ) -> Result<impl Iterator<Item = &MlfLabel> + use<'_>> {
        let labels = self.best();
        let error = |line, cause| Error::at(Place::Line(path.clone(), line), cause);
        let wanted = match level {
            Some(Level::All) => match labels.iter().find(|label| label.has_ambiguous_number) {
                Some(label) => return Err(error(label.line, CorpusError::NumberAsWord)),
                None => None,
            },
            Some(Level::Number(number)) => Some(number.get()),
            None => match labels
                .array_windows()
                .find(|[first, next]| next.level == 2 && first.end.is_none())
            {
                Some([label, _]) => return Err(error(label.line, CorpusError::AmbiguousLevel)),
                None => Some(1),
            },
        };
        let highest = labels.iter().map(|label| label.level).max();
        if let Some((level, highest)) =
            wanted.zip(highest).filter(|(level, highest)| level > highest)
        {
            return Err(error(self.line, CorpusError::NoSuchLevel { level, highest }));
        }
        Ok(labels.iter().filter(move |label| wanted.is_none_or(|level| level == label.level)))
    }
}

/// An MLF line that redirects matching names to a directory of label files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Redirection {
    /// The names that it applies to.
    pub pattern: String,
    /// Where their files are.
    pub directory: String,
    /// Whether it is `=>`, which also tries a name's own directories below `directory`.
    pub keeps_directories: bool,
}

/// One item of an MLF.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub enum MlfItem {
    /// Labels.
    Entry(MlfEntry),
    /// Where to find labels.
    Redirection(Redirection),
}
