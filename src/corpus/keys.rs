//! Utterance ids, called keys as in Kaldi.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use walkdir::WalkDir;
use wildmatch::WildMatch;

use super::Keys;
use super::file_names::unescape_file_name;
use crate::error::InFile;
use crate::threads::check_interrupt;
use crate::{Result, TextError};

impl Keys {
    /// The key of a file name or an MLF pattern: the name without a leading `*/` or an extension.
    pub(super) fn of_name(self, name: &str) -> String {
        let name = name.replace('\\', "/");
        let name = name.strip_prefix("*/").unwrap_or(&name);
        let file = last_component(name);
        let extension = file.rfind('.').filter(|&dot| dot > 0).map_or(0, |dot| file.len() - dot);
        self.of_key(&name[..name.len() - extension]).to_owned()
    }

    /// The key of an MLF pattern, and the keys that it stands for.
    pub(super) fn of_pattern(self, pattern: &str) -> (String, Scope) {
        let key = self.of_name(pattern);
        let any_directory = pattern.starts_with("*/") || pattern.starts_with("*\\");
        let scope = Scope { any_directory, wildcards: key.contains(['*', '?']) };
        (key, scope)
    }

    /// The key of a name that is a key already, as in Kaldi's files, where a dot does not start an
    /// extension.
    pub(super) fn of_key(self, key: &str) -> &str {
        match self {
            Self::Path => key,
            Self::Stem => last_component(key),
        }
    }
}

pub(super) fn last_component(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

/// The file name without a `.gz` suffix.
pub(super) fn unpacked_name(name: &str) -> &str {
    name.strip_suffix(".gz").unwrap_or(name)
}

/// `a/b/c`, `b/c` and `c`.
pub(super) fn without_directories(key: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(key), |rest| Some(rest.split_once('/')?.1))
}

/// The files in and below `folder` that are `wanted`, sorted by their names within it. Hidden files
/// are skipped, since macOS leaves one beside each file that it copies.
pub(super) fn files_below(
    folder: &Path,
    wanted: impl Fn(&Path) -> bool,
) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).into_iter();
    for file in walk.filter_entry(|file| !file.file_name().as_encoded_bytes().starts_with(b".")) {
        check_interrupt();
        let file = file.map_err(std::io::Error::from).in_file(folder)?;
        if !file.file_type().is_dir() && wanted(file.path()) {
            let name = file.path().strip_prefix(folder).unwrap_or(file.path());
            files.push((name.to_string_lossy().replace('\\', "/"), file.into_path()));
        }
    }
    files.sort_unstable();
    Ok(files)
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// The file at `path`, or the texts and subtitles in and below that folder, each with its key.
pub(crate) fn text_files(path: &Path) -> Result<Vec<(String, PathBuf)>> {
    let is_text = |file: &Path| has_extension(file, &["txt", "srt", "vtt"]);
    let mut files = match path.is_dir() {
        true => files_below(path, is_text)?,
        false => vec![(path.file_name().unwrap_or_default().to_string_lossy().into(), path.into())],
    };
    // Subtitles beside plain texts are most likely what an earlier run has made of them.
    let is_plain = |(_, file): &(String, PathBuf)| has_extension(file, &["txt"]);
    if files.iter().any(is_plain) {
        files.retain(is_plain);
    } else if files.is_empty() {
        return Err(TextError::Empty(".txt files")).in_file(path);
    }
    let keyed = |(name, path): (String, _)| (unescape_file_name(&Keys::Path.of_name(&name)), path);
    Ok(files.into_iter().map(keyed).collect())
}

/// Which script keys a transcript's key can match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Scope {
    /// The pattern began with `*/`.
    pub(super) any_directory: bool,
    /// The key holds `*` or `?`, as wildcards.
    pub(super) wildcards: bool,
}

impl Scope {
    /// Whether it may match several script entries.
    pub(super) fn is_shared(self) -> bool {
        self.any_directory || self.wildcards
    }

    pub(super) fn matches(self, pattern: &WildMatch, key: &str) -> bool {
        match self.any_directory {
            true => without_directories(key).any(|rest| pattern.matches(rest)),
            false => pattern.matches(key),
        }
    }
}

/// The keys of a file, in order, indexed for fast lookup.
#[derive(Clone, Debug, Default)]
pub(super) struct KeyTable {
    keys: IndexMap<Arc<str>, Scope, RandomState>,
    /// Wildcard patterns, indexed by their suffix after the last wildcard so that few must be
    /// tried.
    by_ending: HashMap<Box<str>, Vec<(WildMatch, usize)>>,
}

impl KeyTable {
    /// Appends `key`. For a duplicate, returns the position of the first as the error.
    pub(super) fn push(&mut self, key: Arc<str>, scope: Scope) -> Result<(), usize> {
        let slot = match self.keys.entry(key) {
            indexmap::map::Entry::Occupied(first) => return Err(first.index()),
            indexmap::map::Entry::Vacant(slot) => slot,
        };
        let key = slot.key();
        if let Some(last) = scope.wildcards.then(|| key.rfind(['*', '?'])).flatten() {
            let patterns = self.by_ending.entry(key[last + 1..].into()).or_default();
            patterns.push((WildMatch::new(key), slot.index()));
        }
        slot.insert(scope);
        Ok(())
    }

    /// The position of exactly `key`.
    pub(super) fn position(&self, key: &str) -> Option<usize> {
        self.keys.get_index_of(key)
    }

    /// Whether `key`, which is listed, may match several script entries.
    pub(super) fn is_shared(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|scope| scope.is_shared())
    }

    /// The position of the key or pattern that matches the script key `key`.
    pub(super) fn find(&self, key: &str) -> Option<usize> {
        // As in HTK, a pattern that comes first in the file wins.
        self.find_literal(key).into_iter().chain(self.find_pattern(key)).min()
    }

    fn find_literal(&self, key: &str) -> Option<usize> {
        without_directories(key).find_map(|rest| {
            let (position, _, scope) = self.keys.get_full(rest)?;
            (rest == key || scope.any_directory || !rest.contains('/')).then_some(position)
        })
    }

    fn find_pattern(&self, key: &str) -> Option<usize> {
        if self.by_ending.is_empty() {
            return None;
        }
        let matches = |(pattern, at): &&(WildMatch, usize)| self.keys[*at].matches(pattern, key);
        let endings = (0..=key.len()).filter_map(|start| key.get(start..));
        let firsts = endings.filter_map(|ending| self.by_ending.get(ending)?.iter().find(matches));
        firsts.map(|&(_, position)| position).min()
    }
}
