//! Matching matrices with transcripts by key.

use std::ops::Index;

use foldhash::HashMap;

use super::keys::{KeyTable, last_component};
use super::transcripts::{Item, Redirected};
use super::{CorpusError, Keys, MatrixEntry, OnFault, ReadOptions, Transcript, Transcripts};
use crate::{Error, Result};

const PROGRESS_STEP: usize = 4096;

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
    /// Reads all of `source`, continuing after each error that `on_fault` accepts. `progress` is
    /// called periodically with the fraction read.
    pub(crate) fn read(
        source: &mut Transcripts,
        on_fault: OnFault,
        mut progress: impl FnMut(Option<f64>),
    ) -> Result<Self> {
        let (mut transcripts, mut redirections) = (Vec::new(), Vec::new());
        let mut keys = KeyTable::default();
        while let Some(item) = source.read_item(on_fault)? {
            if transcripts.len() % PROGRESS_STEP == 0 {
                progress(source.progress());
            }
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

    /// The position of the transcript of `entry`. Only a wildcard pattern may match several
    /// entries.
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
        if **first != *key && !transcript.scope.is_shared() {
            let (first, second) = (first.to_string(), key.into());
            let cause = CorpusError::AmbiguousKey { first, second, transcript: transcript.place() };
            return Err(Error::at(entry.place(), cause));
        }
        Ok(Some(position))
    }

    /// Explains why no key matched, with an example key from each side and a suggested fix.
    pub(crate) fn explain_mismatch(&self, entries: &[MatrixEntry]) -> Option<CorpusError> {
        type Forms = fn(&str) -> [String; 2];
        let remedies: [(Forms, _); 3] = [
            (
                |key| [last_component(key).into(), String::new()],
                "--keys stem drops the directories on both sides",
            ),
            (
                |key| [last_component(key).into(), Keys::Stem.of_name(key)],
                "a file name loses its last extension and a Kaldi key keeps all, so remove the extra one",
            ),
            (
                |key| [last_component(key).to_lowercase(), String::new()],
                "keys are case-sensitive, so change the case on one side",
            ),
        ];
        let error = |entry: &MatrixEntry, transcript: &Transcript, remedy| {
            let (script_key, transcript_key) = (entry.key().into(), transcript.key().into());
            CorpusError::NothingJoins { script_key, transcript_key, remedy }
        };
        for (forms, remedy) in remedies {
            let forms = |key| forms(key).into_iter().filter(|form| !form.is_empty());
            let by_form: HashMap<_, _> = self
                .transcripts
                .iter()
                .rev()
                .flat_map(|t| forms(t.key()).map(move |f| (f, t)))
                .collect();
            for entry in entries {
                if let Some(transcript) = forms(entry.key()).find_map(|form| by_form.get(&form)) {
                    return Some(error(entry, transcript, remedy));
                }
            }
        }
        let remedy =
            "even --keys stem would match none, so name the features as KEY=path in a script";
        Some(error(entries.first()?, self.transcripts.first()?, remedy))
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
