//! Atomic output: files and directories appear complete or not at all.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use atomic_write_file::AtomicWriteFile;
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use super::PipelineError;
use crate::corpus::{Specifier, escape_file_name};
use crate::error::InFile;
use crate::{Error, ErrorKind, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// A buffered file that is moved into place atomically at [`commit`](Self::commit). If it is
/// dropped before that, any existing file of that name is unchanged.
pub struct OutputFile {
    name: PathBuf,
    writer: BufWriter<Sink>,
}

impl fmt::Debug for OutputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OutputFile").field("name", &self.name).finish_non_exhaustive()
    }
}

enum Sink {
    Atomic(AtomicWriteFile),
    Direct(Box<dyn Write + Send>),
    Gzip(Box<GzEncoder<Sink>>),
}

impl OutputFile {
    /// Creates the file at `path`, compressed with gzip if it ends in `.gz`. The name `-` is
    /// standard output, which like a pipe or a device is written directly. Kaldi's prefix `ark:` is
    /// accepted.
    ///
    /// # Errors
    /// Fails if `path` is a command or an `scp:` specifier, or cannot be opened for writing.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = Specifier::parse_output(path.as_ref())?.path;
        let (name, sink) = match path.to_str() {
            Some("-" | "/dev/stdout") => {
                ("standard output".as_ref(), Sink::Direct(Box::new(io::stdout())))
            }
            _ => (path, Sink::open(path).in_file(path)?),
        };
        Ok(Self { name: name.into(), writer: BufWriter::with_capacity(BUFFER_BYTES, sink) })
    }

    /// Calls `write`, and names this file in its error.
    ///
    /// # Errors
    /// Returns the error of `write`.
    pub fn write_with<E: Into<Error>>(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        match write(&mut self.writer).map_err(Into::into) {
            // Results may be computed during the write, and those errors are not about the file.
            Err(error) if matches!(error.kind(), ErrorKind::Score(_) | ErrorKind::Cuda(_)) => {
                Err(error)
            }
            result => result.in_file(&self.name),
        }
    }

    /// Moves the file into place.
    ///
    /// # Errors
    /// Fails if the data cannot be flushed or the file cannot be moved into place.
    pub fn commit(self) -> Result<()> {
        let sink = self.writer.into_inner().map_err(io::IntoInnerError::into_error);
        sink.and_then(Sink::commit).in_file(self.name)
    }
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        let is_special = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => false,
            existing => !existing?.is_file(),
        };
        // Another process has these files open, and would lose them if they were replaced.
        let is_shared = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|of| path.starts_with(of));
        let sink = if is_special || is_shared {
            Self::Direct(Box::new(File::options().append(true).open(path)?))
        } else {
            Self::Atomic(AtomicWriteFile::open(resolve_links(path))?)
        };
        Ok(match path.extension() {
            Some(extension) if extension == "gz" => {
                Self::Gzip(GzEncoder::new(sink, Compression::default()).into())
            }
            _ => sink,
        })
    }

    fn commit(self) -> io::Result<()> {
        match self {
            Self::Atomic(file) => file.commit(),
            Self::Direct(mut stream) => stream.flush(),
            Self::Gzip(encoder) => encoder.finish()?.commit(),
        }
    }
}

/// Follows symbolic links, even dangling ones, so that the target is replaced and not the link.
fn resolve_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path.set_file_name(target);
    }
    path
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        crate::threads::check_interrupt();
        match self {
            Self::Atomic(file) => file.write(bytes),
            Self::Direct(stream) => stream.write(bytes),
            Self::Gzip(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Atomic(file) => file.flush(),
            Self::Direct(stream) => stream.flush(),
            Self::Gzip(encoder) => encoder.flush(),
        }
    }
}

/// The staging directories of all `OutputDir`s. Holding the lock stops Ctrl-C from interrupting a
/// commit.
fn staging_directories() -> MutexGuard<'static, Vec<PathBuf>> {
    static ALL: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A directory whose new files all appear at [`commit`](Self::commit). Other files in it stay.
#[derive(Debug)]
pub struct OutputDir {
    path: PathBuf,
    /// On the same file system, so that files can be moved from it.
    staging: TempDir,
}

impl OutputDir {
    /// Prepares to write into the directory at `path`, which need not exist.
    ///
    /// # Errors
    /// Fails if `path` is `-`, if it or an ancestor is not a directory, or if the staging directory
    /// cannot be created.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        if path.as_ref().as_os_str() == "-" {
            return Err(PipelineError::DirectoryNeeded.into());
        }
        // Drops a trailing `.`, which cannot be the target of a rename.
        let path = path.as_ref().components().as_path();
        let home = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(".".as_ref());
        if !home.is_dir() {
            return Err(io::Error::from(io::ErrorKind::NotADirectory)).in_file(home);
        }
        let staging = TempDir::with_prefix_in(".ctcgraph-", home).in_file(path)?;
        staging_directories().push(staging.path().into());
        let directory = Self { path: path.into(), staging };
        fs::create_dir(directory.staged()).in_file(path)?;
        Ok(directory)
    }

    /// Where the files will appear.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Where files are staged. Unlike its parent, it has the permissions of an ordinary directory.
    fn staged(&self) -> PathBuf {
        self.staging.path().join("files")
    }

    /// Ends the process, and leaves no unfinished files behind.
    #[cfg(feature = "cli")]
    pub(crate) fn exit_discarding_all(status: i32) {
        let directories = staging_directories();
        for staging in directories.iter() {
            // Moved away first, so that other threads cannot add to it.
            let _ = fs::rename(staging.join("files"), staging.join("discarded"));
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
    /// Fails if the file name was already used or the file cannot be written, or with the error of
    /// `write`.
    pub fn write_with<E: Into<Error>>(
        &self,
        key: &str,
        extension: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<PathBuf> {
        self.write_named(&escape_file_name(&format!("{key}.{extension}")), write)
    }

    /// `name` must be a plain file name.
    pub(super) fn write_named<E: Into<Error>>(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<PathBuf> {
        let path = self.path.join(name);
        let mut file = match File::create_new(self.staged().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(PipelineError::FileNameTaken).in_file(path);
            }
            file => BufWriter::new(file.in_file(&path)?),
        };
        write(&mut file).in_file(&path)?;
        file.flush().in_file(&path)?;
        Ok(path)
    }

    /// Moves the files into the directory, in place of any with the same names. A new directory
    /// appears in one step.
    ///
    /// # Errors
    /// Fails if the directory cannot be created, a subdirectory has the name of one of the files,
    /// or a file cannot be moved.
    pub fn commit(self) -> Result<()> {
        let _uninterrupted = staging_directories();
        let (staged, path) = (self.staged(), &self.path);
        if !path.exists() {
            fs::create_dir_all(path.parent().unwrap_or(path)).in_file(path)?;
            return fs::rename(staged, path).in_file(path);
        }
        let names =
            fs::read_dir(&staged).and_then(|all| all.map(|one| Ok(one?.file_name())).collect());
        let names: Vec<_> = names.in_file(path)?;
        if let Some(blocked) = names.iter().map(|name| path.join(name)).find(|to| to.is_dir()) {
            return Err(io::Error::from(io::ErrorKind::IsADirectory)).in_file(blocked);
        }
        let move_in =
            |name| fs::rename(staged.join(name), path.join(name)).in_file(path.join(name));
        names.iter().try_for_each(move_in)
    }
}

impl Drop for OutputDir {
    fn drop(&mut self) {
        staging_directories().retain(|staging| staging != self.staging.path());
    }
}
