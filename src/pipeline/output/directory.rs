//! The files that a job writes into one directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use super::ledger::{self, Digest, Digesting, Ledger};
use super::{Job, real_path};
use crate::corpus::escape_file_name;
use crate::error::InFile;
use crate::pipeline::PipelineError;
use crate::{Error, Result};

/// The folders of a staging directory: the new files, and those that they have replaced.
const NEW: &str = "files";
const OLD: &str = "replaced";

/// Holding the lock stops Ctrl-C from interrupting a commit.
pub(super) fn staging_directories() -> MutexGuard<'static, Vec<PathBuf>> {
    static ALL: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A directory of a [`Job`]. Its other files stay.
#[derive(Debug)]
pub struct OutputDir {
    job: Job,
    staged: Staged,
}

#[derive(Debug)]
pub(super) struct Staged {
    path: PathBuf,
    /// On the same file system, so that files can be moved from it.
    staging: TempDir,
    /// The job's files. One has no digest if the directory's own copy is to stay.
    files: Mutex<BTreeMap<String, Option<Digest>>>,
    needs_record: bool,
}

impl OutputDir {
    pub(super) fn open(job: Job, path: &Path) -> Result<Self> {
        if path.as_os_str() == "-" {
            return Err(PipelineError::DirectoryNeeded.into());
        }
        // Drops a trailing `.`, which cannot be the target of a rename.
        let path = path.components().as_path();
        let home = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(".".as_ref());
        if !home.is_dir() {
            return Err(io::Error::from(io::ErrorKind::NotADirectory)).in_file(home);
        }
        let staging = TempDir::with_prefix_in(".ctcgraph-", home).in_file(path)?;
        staging_directories().push(staging.path().into());
        let staged =
            Staged { path: path.into(), staging, files: Mutex::default(), needs_record: true };
        // Unlike their parent, these have the permissions of an ordinary directory.
        [NEW, OLD].iter().try_for_each(|name| fs::create_dir(staged.folder(name))).in_file(path)?;
        job.state().staging.push((real_path(path), staged.folder(NEW)));
        Ok(Self { job, staged })
    }

    /// Leaves no record of the job in a directory that has only its files, as suits another program's
    /// format. They are then known by being the whole set.
    #[must_use]
    #[doc(hidden)]
    pub fn without_record(mut self) -> Self {
        self.staged.needs_record = false;
        self
    }

    /// Where the files will appear.
    pub(crate) fn path(&self) -> &Path {
        &self.staged.path
    }

    /// Ends the process, and leaves no unfinished files behind.
    #[cfg(feature = "cli")]
    pub(crate) fn exit_discarding_all(status: i32) {
        let directories = staging_directories();
        for staging in directories.iter() {
            // Moved away first, so that other threads cannot add to it.
            let _ = fs::rename(staging.join(NEW), staging.join("discarded"));
            let _ = fs::remove_dir_all(staging);
        }
        std::process::exit(status);
    }

    /// Writes the file `KEY.EXTENSION` through `write`, and gives the path that it will have.
    ///
    /// The key is percent-encoded: `%XX` replaces a leading dot, `%`, and each character that is
    /// illegal in a file name on some system, including `/`. So a key cannot escape the directory,
    /// hide its file, or collide with another key.
    ///
    /// # Errors
    /// Fails as [`write_named`](Self::write_named) does.
    pub fn write_with<E: Into<Error>>(
        &self,
        key: &str,
        extension: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<PathBuf> {
        self.write_named(&escape_file_name(&format!("{key}.{extension}")), write)
    }

    /// The same for `name`, which must be a plain file name.
    ///
    /// # Errors
    /// Fails if the name was already used, if the file would change an input or cannot be written, or
    /// with the error of `write`.
    #[doc(hidden)]
    pub fn write_named<E: Into<Error>>(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<PathBuf> {
        let (path, staged) = (self.path().join(name), self.staged.folder(NEW).join(name));
        let mut file = match File::create_new(&staged) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(PipelineError::FileNameTaken).in_file(path);
            }
            file => BufWriter::new(Digesting::new(file.in_file(&path)?)),
        };
        write(&mut file).in_file(&path)?;
        file.flush().in_file(&path)?;
        let digest = file.get_ref().digest();
        // An input with these very bytes need not be replaced.
        let is_same = || Digest::of_file(&path).is_ok_and(|old| old == digest);
        let is_kept = self
            .job
            .check_is_no_input(&path)
            .map(|()| false)
            .or_else(|error| is_same().then_some(true).ok_or(error))?;
        self.staged.files().insert(name.into(), (!is_kept).then_some(digest));
        Ok(path)
    }

    /// Counts the directory's file `name` among the job's, and leaves it as it is.
    pub(crate) fn keep(&self, name: &str) {
        self.staged.files().insert(name.into(), None);
    }

    /// Hands the files to the job, for its [`commit`](Job::commit).
    #[doc(hidden)]
    pub fn close(self) {
        self.job.state().closed_directories.push(self.staged);
    }
}

impl Staged {
    fn folder(&self, name: &str) -> PathBuf {
        self.staging.path().join(name)
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<String, Option<Digest>>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks that each file may land, and stages the directory's new record.
    pub(super) fn prepare(&mut self, job: &Job) -> Result<()> {
        let (Ledger(mut written), mut files) = (Ledger::read(&self.path), self.files());
        let (real, mut named) = (real_path(&self.path), job.state().targets.clone());
        named.extend(job.state().staging.iter().map(|(directory, _)| directory.clone()));
        let mut present = visible_names(&self.path);
        present.retain(|name| !named.contains(&real.join(name)));
        // People correct these by hand, and keep their names.
        let is_annotation =
            |name: &String| [".TextGrid", ".srt", ".vtt"].iter().any(|end| name.ends_with(end));
        let is_just_our_set = present.iter().eq(files.keys()) && !present.iter().any(is_annotation);
        let is_shared = !written.is_empty() || present.iter().any(|name| !files.contains_key(name));
        for (name, new) in files.iter_mut() {
            let (Some(digest), path) = (*new, self.path.join(name)) else { continue };
            if named.contains(&real.join(name)) {
                return Err(PipelineError::OutputNamedTwice).in_file(path);
            } else if path.is_dir() {
                return Err(io::Error::from(io::ErrorKind::IsADirectory)).in_file(path);
            } else if path.exists() {
                let old =
                    path.is_file().then(|| Digest::of_file(&path)).transpose().in_file(&path)?;
                if old == Some(digest) {
                    *new = None;
                    continue;
                }
                job.check_is_no_input(&path)?;
                match written.get(name) {
                    _ if job.overwrites => Ok(()),
                    Some((by, _)) if *by != job.name => Err(PipelineError::ForeignFile),
                    Some(&(_, ours)) if old != Some(ours) => Err(PipelineError::EditedFile),
                    None if !is_just_our_set => Err(PipelineError::ForeignFile),
                    _ => Ok(()),
                }
                .in_file(&path)?;
                // Else a power cut could leave neither the old file nor the new one.
                let staged = File::options().append(true).open(self.folder(NEW).join(name));
                staged.and_then(|file| file.sync_data()).in_file(path)?;
            }
            written.insert(name.clone(), (job.name.clone(), digest));
        }
        if self.needs_record || is_shared {
            Ledger(written).write(&self.folder(NEW)).in_file(&self.path)?;
        }
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        staging_directories().retain(|staging| staging != self.staging.path());
    }
}

fn visible_names(directory: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    names.filter(|name| !name.starts_with('.')).collect()
}

/// The moves so far of a commit, which can be undone.
#[derive(Default)]
pub(super) struct Landing(Vec<(PathBuf, PathBuf)>);

impl Landing {
    /// A new directory appears in one step.
    pub(super) fn land(&mut self, staged: &Staged) -> Result<()> {
        let (new, old, path) = (staged.folder(NEW), staged.folder(OLD), &staged.path);
        if !path.exists() {
            fs::create_dir_all(path.parent().unwrap_or(path)).in_file(path)?;
            fs::rename(&new, path).in_file(path)?;
            self.0.push((path.clone(), new));
            return Ok(());
        }
        let files = staged.files();
        let changed = files.iter().filter(|(_, digest)| digest.is_some()).map(|(name, _)| &**name);
        for name in changed.chain(new.join(ledger::NAME).exists().then_some(ledger::NAME)) {
            let (new, old, target) = (new.join(name), old.join(name), path.join(name));
            // With a link, the name is never missing. Not every file system has them.
            let is_saved =
                fs::hard_link(&target, &old).or_else(|_| fs::rename(&target, &old)).is_ok();
            self.0.extend(is_saved.then(|| (old, target.clone())));
            fs::rename(&new, &target).in_file(&target)?;
            self.0.extend((!is_saved).then_some((target, new)));
        }
        Ok(())
    }

    pub(super) fn undo(&self) {
        self.0.iter().rev().for_each(|(from, to)| _ = fs::rename(from, to));
    }
}
