//! Finding the transcript of a script entry.

use foldhash::HashMap;
use wildmatch::WildMatch;

use super::{CorpusError, ScriptEntry, Transcript, Transcripts};
use crate::{Error, Result};

/// Transcripts by key.
pub(crate) struct TranscriptIndex {
    transcripts: Vec<Transcript>,
    by_key: HashMap<Box<str>, usize>,
    /// Keys with wildcards, by the text after their last one, so that few need trying.
    by_ending: HashMap<Box<str>, Vec<(WildMatch, usize)>>,
    /// The key of the first entry that each transcript was joined to.
    joined_to: Vec<Option<Box<str>>>,
}

impl TranscriptIndex {
    pub(crate) fn new(transcripts: Transcripts) -> Result<Self> {
        let transcripts: Vec<Transcript> = transcripts.collect::<Result<_>>()?;
        let mut by_key = HashMap::default();
        let mut by_ending = HashMap::<_, Vec<_>>::default();
        for (position, transcript) in transcripts.iter().enumerate() {
            let key = transcript.key();
            if let Some(last) = key.rfind(['*', '?']).filter(|_| transcript.scope.wildcards) {
                let patterns = by_ending.entry(key[last + 1..].into()).or_default();
                patterns.push((WildMatch::new(key), position));
            } else {
                by_key.insert(key.into(), position);
            }
        }
        Ok(Self { joined_to: vec![None; transcripts.len()], transcripts, by_key, by_ending })
    }

    /// The transcript of `entry`. Only one that says so by a wildcard may serve several entries.
    pub(crate) fn join(&mut self, entry: &ScriptEntry) -> Result<Option<&Transcript>> {
        let key = entry.key();
        // As in HTK, a pattern that comes first in the file wins.
        let found = self.find_literal(key).into_iter().chain(self.find_pattern(key)).min();
        let Some(position) = found else { return Ok(None) };
        let transcript = &self.transcripts[position];
        let first = self.joined_to[position].get_or_insert_with(|| key.into());
        if **first != *key && !transcript.scope.any_directory && !transcript.scope.wildcards {
            let (first, second) = (first.to_string(), key.into());
            let cause = CorpusError::AmbiguousKey { first, second, transcript: transcript.place() };
            return Err(Error::at(entry.place(), cause));
        }
        Ok(Some(transcript))
    }

    /// The transcripts that no entry has been joined to.
    pub(crate) fn unused(&self) -> impl Iterator<Item = &Transcript> {
        let pairs = self.transcripts.iter().zip(&self.joined_to);
        pairs.filter(|(_, entry)| entry.is_none()).map(|(transcript, _)| transcript)
    }

    fn find_literal(&self, key: &str) -> Option<usize> {
        without_directories(key).find_map(|rest| {
            let position = *self.by_key.get(rest)?;
            let may_drop = self.transcripts[position].scope.any_directory || !rest.contains('/');
            (rest == key || may_drop).then_some(position)
        })
    }

    fn find_pattern(&self, key: &str) -> Option<usize> {
        if self.by_ending.is_empty() {
            return None;
        }
        let matches = |(pattern, position): &&(WildMatch, usize)| {
            if self.transcripts[*position].scope.any_directory {
                without_directories(key).any(|rest| pattern.matches(rest))
            } else {
                pattern.matches(key)
            }
        };
        let endings = (0..=key.len()).filter_map(|start| key.get(start..));
        let firsts = endings.filter_map(|ending| self.by_ending.get(ending)?.iter().find(matches));
        firsts.map(|&(_, position)| position).min()
    }
}

/// `a/b/c`, `b/c` and `c`.
fn without_directories(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |rest| Some(rest.split_once('/')?.1))
}
