//! The keys by which utterances are known.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::{CorpusError, Keys};

impl Keys {
    /// The key of a file name or an MLF pattern, which loses a leading `*/` and its extension.
    pub(super) fn of_name(self, name: &str) -> String {
        let name = name.replace('\\', "/");
        let name = name.strip_prefix("*/").unwrap_or(&name);
        let file = last_component(name);
        let extension = file.rfind('.').filter(|&dot| dot > 0).map_or(0, |dot| file.len() - dot);
        self.of_key(&name[..name.len() - extension]).to_owned()
    }

    /// The key of a name that is a key already, as in Kaldi's files, where dots mean nothing.
    pub(super) fn of_key(self, key: &str) -> &str {
        match self {
            Self::Path => key,
            Self::Stem => last_component(key),
        }
    }
}

fn last_component(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

/// The keys of one file so far, with their lines.
#[derive(Default)]
pub(super) struct SeenKeys(HashMap<Box<str>, u64>);

impl SeenKeys {
    pub(super) fn insert(&mut self, key: &str, line: u64) -> Result<(), CorpusError> {
        match self.0.entry(key.into()) {
            Entry::Occupied(first) => {
                Err(CorpusError::RepeatedKey { key: key.into(), first_line: *first.get() })
            }
            Entry::Vacant(slot) => {
                slot.insert(line);
                Ok(())
            }
        }
    }
}
