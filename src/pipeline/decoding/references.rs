//! Scoring results against what was really said.

use std::path::Path;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Recognition;
use crate::corpus::{Matrices, ReadOptions, Transcripts};
use crate::error::InFile;
use crate::{DecodeError, Excerpt, Result, WordErrors};

/// The transcripts of the utterances that are decoded, and the errors so far.
pub struct References {
    texts: IndexMap<String, String, RandomState>,
    errors: WordErrors,
    warnings: Vec<String>,
}

impl References {
    /// Reads transcripts for `matrices`, of which at least one must have one.
    pub fn open(
        path: impl AsRef<Path>,
        matrices: &Matrices,
        options: &ReadOptions,
    ) -> Result<Self> {
        let transcripts = Transcripts::open(&path, options)?;
        let texts = transcripts.map(|read| read.map(|t| (t.key().into(), t.text().into())));
        let texts = texts.collect::<Result<_>>()?;
        let mut references = Self { texts, errors: WordErrors::default(), warnings: Vec::new() };

        let mut used = vec![false; references.texts.len()];
        let mut lacking = Vec::new();
        for key in matrices.entries().iter().map(|entry| entry.key()) {
            match references.position(key) {
                Some(position) => used[position] = true,
                None => lacking.push(key),
            }
        }
        let unused = references.texts.keys().zip(&used).filter(|(_, used)| !**used);
        let unused: Vec<&str> = unused.map(|(key, _)| key.as_str()).collect();
        if let (false, [key, ..], [reference, ..]) = (used.contains(&true), &*lacking, &*unused) {
            let (key, reference) = (key.to_string(), reference.to_string());
            return Err(DecodeError::NoReference { key, reference }).in_file(path);
        }
        for (keys, what) in [(lacking, "have no reference"), (unused, "have no scores")] {
            if let Some(first) = keys.first() {
                references.warnings.push(format!(
                    "the word error rate leaves out {} utterances that {what}, first {}",
                    keys.len(),
                    Excerpt(first)
                ));
            }
        }
        Ok(references)
    }

    /// A transcript whose key has no directory serves any directory.
    fn position(&self, key: &str) -> Option<usize> {
        self.texts.get_index_of(key).or_else(|| self.texts.get_index_of(key.rsplit_once('/')?.1))
    }

    /// What is on one side only.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Counts the errors of one utterance, if it has a reference.
    pub fn add(&mut self, key: &str, found: &Recognition) {
        if let Some(position) = self.position(key) {
            let reference: Vec<&str> = self.texts[position].split_whitespace().collect();
            let found: Vec<&str> = found.words.iter().map(|word| word.word.as_str()).collect();
            self.errors += WordErrors::between(&reference, &found);
        }
    }

    /// The sum of what has been added.
    pub fn errors(&self) -> WordErrors {
        self.errors
    }
}
