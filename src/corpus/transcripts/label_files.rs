//! Transcripts that have a file each: in a folder, or where an MLF's redirection points.

use std::path::{Path, PathBuf};

use ctcgraph_lexicon::LineReader;
use wildmatch::WildMatch;

use super::Transcript;
use crate::corpus::keys::{Scope, files_below, last_component, unpacked_name, without_directories};
use crate::corpus::mlf::{has_label_extension, read_label_file};
use crate::corpus::{Keys, ReadOptions, Redirection};
use crate::{Input, Result};

pub(super) fn is_label_file(path: &Path) -> bool {
    has_label_extension(unpacked_name(&path.to_string_lossy()).as_ref())
}

/// Reads the label file at `path`, whose key comes from `name`.
pub(super) fn read(name: &str, path: &Path, options: &ReadOptions) -> Result<Transcript> {
    let lines = LineReader::new(Input::open(path)?, options.encoding);
    let entry = read_label_file(lines, unpacked_name(name).into(), options.encoding)?;
    Transcript::from_entry(&entry, &path.into(), options)
}

/// An MLF redirection, compiled for matching keys.
pub(in crate::corpus) struct Redirected {
    pattern: WildMatch,
    scope: Scope,
    /// The directories with which the pattern starts, as they are written.
    written_directories: String,
    extension: String,
    directory: PathBuf,
    keeps_directories: bool,
}

impl Redirected {
    pub(in crate::corpus) fn new(redirection: &Redirection, keys: Keys) -> Self {
        let written = redirection.pattern.replace('\\', "/");
        let (key, scope) = keys.of_pattern(&written);
        let name = last_component(&written);
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        Self {
            pattern: WildMatch::new(&key),
            scope,
            written_directories: written[..written.len() - name.len()].into(),
            extension: extension.filter(|e| !e.contains(['*', '?'])).unwrap_or("lab").into(),
            directory: redirection.directory.as_str().into(),
            keeps_directories: redirection.keeps_directories,
        }
    }

    /// The transcript of the script key `key`, if the pattern matches and a file is there.
    pub(in crate::corpus) fn find(
        &self,
        key: &str,
        options: &ReadOptions,
    ) -> Option<Result<Transcript>> {
        let mut names: Vec<_> = without_directories(key.trim_start_matches('/')).collect();
        names.reverse();
        names.truncate(if self.keeps_directories { names.len() } else { 1 });
        let files =
            names.iter().map(|name| self.directory.join(format!("{name}.{}", self.extension)));
        let path =
            self.scope.matches(&self.pattern, key).then_some(files)?.find(|p| p.is_file())?;
        Some(read(&format!("{key}.{}", self.extension), &path, options))
    }

    /// The files that it can lead to, each with a name that matches the pattern.
    pub(super) fn files(&self, keys: Keys) -> Result<Vec<(String, PathBuf)>> {
        let wanted = |path: &Path| path.extension().is_some_and(|found| *found == *self.extension);
        let matches = |name: &String| self.scope.matches(&self.pattern, &keys.of_name(name));
        let named = |(name, path): (String, PathBuf)| {
            let reachable = self.keeps_directories || !name.contains('/');
            let prefixed = format!("{}{name}", self.written_directories);
            Some(([name, prefixed].into_iter().find(matches).filter(|_| reachable)?, path))
        };
        Ok(files_below(&self.directory, wanted)?.into_iter().filter_map(named).collect())
    }
}
