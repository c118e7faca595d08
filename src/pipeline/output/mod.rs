//! The one gate for writing. A job's files land together or not at all, never over its inputs, and in
//! a directory never over a file that it did not write.

mod directory;
mod file;
mod ledger;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use atomic_write_file::AtomicWriteFile;
use ctcgraph_lexicon::opened;
use file_id::{FileId, get_file_id};
use foldhash::{HashMap, HashSet};

pub use directory::OutputDir;
use directory::{Landing, Staged, staging_directories};
pub use file::OutputFile;

use super::PipelineError;
use crate::error::InFile;
use crate::{Error, Result};

/// All that one run writes. Nothing appears before [`commit`](Self::commit). Clones share it.
///
/// ```no_run
/// # use ctcgraph::pipeline::Job;
/// let job = Job::new("report");
/// job.write("summary.txt", |out| writeln!(out, "done"))?;
/// let pages = job.directory("pages")?;
/// pages.write_with("first", "txt", |out| writeln!(out, "one"))?;
/// pages.close();
/// job.commit()?;
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Job {
    name: String,
    overwrites: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    inputs: HashMap<FileId, Arc<Path>>,
    /// The real path of each file that was named as an output.
    targets: HashSet<PathBuf>,
    /// The real path of each directory, and where its files wait.
    staging: Vec<(PathBuf, PathBuf)>,
    closed_files: Vec<(PathBuf, AtomicWriteFile)>,
    closed_directories: Vec<Staged>,
}

impl Job {
    /// A job replaces only those files of a directory that a job of the same `name` wrote.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Lets it replace any file of its directories that is not an input.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Takes every file that this process opens from now on for an input, as a command needs.
    #[doc(hidden)]
    pub fn sparing_inputs(self) -> Self {
        opened::start_noting();
        self
    }

    /// Starts the file at `path`, compressed with gzip if it ends in `.gz`. The name `-` is standard
    /// output, which like a pipe or a device is written directly. Kaldi's prefix `ark:` is accepted.
    ///
    /// # Errors
    /// Fails if `path` is an input or another output, is a command or an `scp:` specifier, or cannot
    /// be opened for writing.
    #[doc(hidden)]
    pub fn file(&self, path: impl AsRef<Path>) -> Result<OutputFile> {
        OutputFile::open(self.clone(), path.as_ref())
    }

    /// Writes a whole [`file`](Self::file).
    ///
    /// # Errors
    /// Fails as that does, or with the error of `write`.
    #[doc(hidden)]
    pub fn write<E: Into<Error>>(
        &self,
        path: impl AsRef<Path>,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        let mut file = self.file(path)?;
        file.write_with(write)?;
        file.close()
    }

    /// Prepares to write into the directory at `path`, which need not exist.
    ///
    /// # Errors
    /// Fails if `path` is `-`, if it or an ancestor is not a directory, or if no files can be made
    /// beside it.
    pub fn directory(&self, path: impl AsRef<Path>) -> Result<OutputDir> {
        OutputDir::open(self.clone(), path.as_ref())
    }

    /// Moves all that has been closed into place.
    ///
    /// # Errors
    /// Fails if that would replace an input, or a file of a directory that this job did not write, or
    /// if a file cannot be moved. The directories are then as they were.
    pub fn commit(self) -> Result<()> {
        let files = std::mem::take(&mut self.state().closed_files);
        let mut directories = std::mem::take(&mut self.state().closed_directories);
        files.iter().try_for_each(|(path, _)| self.check_is_no_input(path))?;
        directories.iter_mut().try_for_each(|directory| directory.prepare(&self))?;

        let _uninterrupted = staging_directories();
        let mut landing = Landing::default();
        let landed = directories.iter().try_for_each(|directory| landing.land(directory));
        let commit = |(path, file): (PathBuf, AtomicWriteFile)| file.commit().in_file(path);
        landed.and_then(|()| files.into_iter().try_for_each(commit)).inspect_err(|_| landing.undo())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Inputs are only looked up once an output is found to exist, since a script may name millions.
    fn check_is_no_input(&self, path: &Path) -> Result<()> {
        let Some(id) = regular_file_id(path) else { return Ok(()) };
        let mut state = self.state();
        for input in opened::take() {
            let file = if input.as_os_str() == "-" { "/dev/stdin".as_ref() } else { &*input };
            state.inputs.extend(regular_file_id(file).map(|id| (id, input)));
        }
        match state.inputs.get(&id) {
            Some(input) => Err(PipelineError::OutputIsInput(input.clone())).in_file(path),
            None => Ok(()),
        }
    }
}

fn regular_file_id(path: &Path) -> Option<FileId> {
    path.is_file().then(|| get_file_id(path).ok())?
}

/// `path` with no links and no `..`, as far as it exists. The last link may dangle.
fn real_path(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
    let start = std::path::absolute(path).ok();
    let path = std::iter::successors(start, follow).take(MAX_LINKS).last().unwrap_or(path.into());
    let real = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors().find_map(real).map_or(path.clone(), |real| real.components().collect())
}
