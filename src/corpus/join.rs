//! Finding the transcript of a matrix.

use std::ops::Index;

use super::keys::KeyTable;
use super::transcripts::{Item, Redirected};
use super::{CorpusError, MatrixEntry, OnFault, ReadOptions, Transcript, Transcripts};
use crate::{Error, Result};

/// Transcripts by key. Their positions are those in their file.
pub(crate) struct TranscriptIndex {
    transcripts: Vec<Transcript>,
    keys: KeyTable,
    /// Each with the number of transcripts that come before it.
    redirections: Vec<(usize, Redirected)>,
    options: ReadOptions,
    /// The key of the first entry that each transcript was joined to.
    joined_to: Vec<Option<Box<str>>>,
}

impl TranscriptIndex {
    pub(crate) fn new(transcripts: Transcripts) -> Result<Self> {
        Self::with(transcripts, &mut |_, error| Err(error))
    }

    /// Goes on past each fault that `on_fault` accepts.
    pub(crate) fn with(mut source: Transcripts, on_fault: OnFault) -> Result<Self> {
        let (mut transcripts, mut redirections) = (Vec::new(), Vec::new());
        let mut keys = KeyTable::default();
        while let Some(item) = source.read_item(on_fault)? {
            match item {
                Item::Redirection(redirected) => redirections.push((transcripts.len(), redirected)),
                Item::Transcript(transcript) => {
                    if keys.push(transcript.key.clone(), transcript.scope).is_ok() {
                        transcripts.push(transcript.without_details());
                    }
                }
            }
        }
        let (joined_to, options) = (vec![None; transcripts.len()], source.options().clone());
        Ok(Self { transcripts, keys, redirections, options, joined_to })
    }

    /// The position of the transcript of `entry`. Only one that says so by a wildcard may serve
    /// several entries.
    pub(crate) fn join(&mut self, entry: &MatrixEntry) -> Result<Option<usize>> {
        let key = entry.key();
        let found = self.keys.find(key);
        let earlier = self.redirections.iter().filter(|(at, _)| found.is_none_or(|f| *at <= f));
        if let Some(transcript) = earlier.filter_map(|(_, r)| r.find(key, &self.options)).next() {
            self.transcripts.push(transcript?.without_details());
            self.joined_to.push(Some(key.into()));
            return Ok(Some(self.transcripts.len() - 1));
        }
        let Some(position) = found else { return Ok(None) };
        let transcript = &self.transcripts[position];
        let first = self.joined_to[position].get_or_insert_with(|| key.into());
        if **first != *key && !transcript.scope.any_directory && !transcript.scope.wildcards {
            let (first, second) = (first.to_string(), key.into());
            let cause = CorpusError::AmbiguousKey { first, second, transcript: transcript.place() };
            return Err(Error::at(entry.place(), cause));
        }
        Ok(Some(position))
    }

    /// The transcripts that no entry has been joined to.
    pub(crate) fn unused(&self) -> impl Iterator<Item = &Transcript> {
        let pairs = self.transcripts.iter().zip(&self.joined_to);
        pairs.filter(|(_, entry)| entry.is_none()).map(|(transcript, _)| transcript)
    }
}

impl Index<usize> for TranscriptIndex {
    type Output = Transcript;

    fn index(&self, position: usize) -> &Transcript {
        &self.transcripts[position]
    }
}
