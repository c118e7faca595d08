//! One file of a job.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Job, real_path};
use crate::corpus::Specifier;
use crate::error::InFile;
use crate::pipeline::PipelineError;
use crate::{Error, ErrorKind, Result};

const STANDARD_OUTPUT: &str = "/dev/stdout";
const BUFFER_BYTES: usize = 64 << 10;
const WRITEBACK_BYTES: usize = 4 << 20;

/// A buffered file of a [`Job`]. Until that commits, any existing file of its name is unchanged.
#[doc(hidden)]
pub struct OutputFile {
    job: Job,
    name: PathBuf,
    /// The file, until the first write has checked it against the inputs that were opened meanwhile.
    unchecked: Option<PathBuf>,
    writer: BufWriter<Sink>,
}

impl fmt::Debug for OutputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OutputFile").field("name", &self.name).finish_non_exhaustive()
    }
}

enum Sink {
    /// With the bytes since it was last sent on its way to the disk.
    Atomic(AtomicWriteFile, usize),
    Direct(Box<dyn Write + Send>),
    Gzip(Box<GzEncoder<Sink>>),
}

impl OutputFile {
    /// Starts a [`Job::file`] that is the only one of its job, for [`commit`](Self::commit).
    ///
    /// # Errors
    /// Fails as [`Job::file`] does.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Job::default().file(path)
    }

    pub(super) fn open(job: Job, path: &Path) -> Result<Self> {
        let path = Specifier::parse_output(path)?.path;
        let (name, path, sink) = match path.to_str() {
            Some("-" | STANDARD_OUTPUT) => (
                "standard output".as_ref(),
                STANDARD_OUTPUT.as_ref(),
                Sink::Direct(Box::new(io::stdout())),
            ),
            _ => (path, path, Sink::open(&job, path).in_file(path)?),
        };
        let writer = BufWriter::with_capacity(BUFFER_BYTES, sink);
        Ok(Self { job, name: name.into(), unchecked: Some(path.into()), writer })
    }

    /// Calls `write`, and names this file in its error.
    ///
    /// # Errors
    /// Returns the error of `write`.
    pub fn write_with<E: Into<Error>>(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        self.unchecked.take().map_or(Ok(()), |path| self.job.check_is_no_input(&path))?;
        match write(&mut self.writer).map_err(Into::into) {
            // Results may be computed during the write, and those errors are not about the file.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Score(_) | ErrorKind::Cuda(_) | ErrorKind::Grammar(_)
                ) =>
            {
                Err(error)
            }
            result => result.in_file(&self.name),
        }
    }

    /// Ends the file, and hands it to the job.
    ///
    /// # Errors
    /// Fails if the data cannot be flushed.
    pub fn close(self) -> Result<()> {
        let sink = self.writer.into_inner().map_err(io::IntoInnerError::into_error);
        let pending = sink.and_then(Sink::close).in_file(&self.name)?;
        self.job.state().closed_files.extend(pending.map(|file| (self.name, file)));
        Ok(())
    }

    /// Closes the file, and commits its job.
    ///
    /// # Errors
    /// Fails as [`close`](Self::close) and [`Job::commit`] do.
    pub fn commit(self) -> Result<()> {
        let job = self.job.clone();
        self.close().and_then(|()| job.commit())
    }
}

impl Sink {
    fn open(job: &Job, path: &Path) -> Result<Self> {
        job.check_is_no_input(path)?;
        let is_special = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => false,
            existing => !existing?.is_file(),
        };
        // Another process has these files open, and would lose them if they were replaced.
        let is_shared = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|of| path.starts_with(of));
        let (real, mut state) = (real_path(path), job.state());
        let is_new_home = |(home, _): &&(PathBuf, _)| real.parent() == Some(home) && !home.exists();
        let sink = if is_special || is_shared {
            Self::Direct(Box::new(File::options().append(true).open(path)?))
        } else if !state.targets.insert(real.clone()) {
            return Err(PipelineError::OutputNamedTwice.into());
        } else if let Some((_, staged)) = state.staging.iter().find(is_new_home) {
            // It lands with its directory.
            Self::Direct(Box::new(File::create(staged.join(real.file_name().unwrap_or_default()))?))
        } else {
            Self::Atomic(AtomicWriteFile::open(real)?, 0)
        };
        Ok(match path.extension() {
            Some(extension) if extension == "gz" => {
                Self::Gzip(GzEncoder::new(sink, Compression::default()).into())
            }
            _ => sink,
        })
    }

    /// Gives the file that is yet to be moved into place.
    fn close(self) -> io::Result<Option<AtomicWriteFile>> {
        match self {
            Self::Atomic(file, _) => file.sync_all().map(|()| Some(file)),
            Self::Direct(mut stream) => stream.flush().map(|()| None),
            Self::Gzip(encoder) => encoder.finish()?.close(),
        }
    }
}

/// Lets the disk work while the job does, so that little is left for the final sync.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn start_writeback(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open. This is only a hint, and any error shows in the final sync.
    unsafe {
        libc::sync_file_range(
            std::os::fd::AsRawFd::as_raw_fd(file),
            0,
            0,
            libc::SYNC_FILE_RANGE_WRITE,
        );
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        crate::threads::check_interrupt();
        match self {
            Self::Atomic(file, unsynced) => {
                *unsynced += bytes.len();
                if *unsynced > WRITEBACK_BYTES {
                    *unsynced = 0;
                    start_writeback(file.as_file());
                }
                file.write(bytes)
            }
            Self::Direct(stream) => stream.write(bytes),
            Self::Gzip(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Atomic(file, _) => file.flush(),
            Self::Direct(stream) => stream.flush(),
            Self::Gzip(encoder) => encoder.flush(),
        }
    }
}
