//! Results that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use tempfile::TempDir;

use super::PipelineError;
use crate::error::InFile;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// A buffered file that takes its place at [`commit`](Self::commit). If it is dropped first, any
/// earlier file of that name stays as it was.
pub struct OutputFile {
    name: PathBuf,
    writer: BufWriter<Sink>,
}

enum Sink {
    Atomic(AtomicWriteFile),
    Direct(Box<dyn Write + Send>),
}

impl OutputFile {
    /// Starts the file at `path`. The name `-` is standard output; that, a pipe or a device is
    /// written directly.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (name, sink) = match fs::metadata(path) {
            _ if path.as_os_str() == "-" => {
                ("standard output".as_ref(), Sink::Direct(Box::new(io::stdout())))
            }
            Ok(existing) if !existing.is_file() => {
                (path, Sink::Direct(Box::new(File::create(path).in_file(path)?)))
            }
            _ => {
                // A link is written through, not replaced.
                let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
                (path, Sink::Atomic(AtomicWriteFile::open(target).in_file(path)?))
            }
        };
        Ok(Self { name: name.into(), writer: BufWriter::with_capacity(BUFFER_BYTES, sink) })
    }

    /// Calls `write`, and names this file in its error.
    pub fn write_with<E: Into<Error>>(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        write(&mut self.writer).in_file(&self.name)
    }

    /// Puts the file in place.
    pub fn commit(self) -> Result<()> {
        match self.writer.into_inner().map_err(io::IntoInnerError::into_error) {
            Ok(Sink::Atomic(file)) => file.commit(),
            Ok(Sink::Direct(mut stream)) => stream.flush(),
            Err(error) => Err(error),
        }
        .in_file(self.name)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Atomic(file) => file.write(bytes),
            Self::Direct(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Atomic(file) => file.flush(),
            Self::Direct(stream) => stream.flush(),
        }
    }
}

/// A directory whose new files all appear at [`commit`](Self::commit). Other files in it stay.
pub struct OutputDir {
    path: PathBuf,
    /// On the same file system, so that files can be moved from it.
    staging: TempDir,
}

impl OutputDir {
    /// Starts files for the directory at `path`, which need not exist.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let home = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(".".as_ref());
        if !home.is_dir() {
            return Err(io::Error::from(io::ErrorKind::NotADirectory)).in_file(home);
        }
        let staging = TempDir::with_prefix_in(".ctcgraph-", home).in_file(path)?;
        Ok(Self { path: path.into(), staging })
    }

    /// Writes the file `KEY.EXTENSION` through `write`, and gives the path that it will have.
    ///
    /// In the key, `%XX` replaces each character that a file name cannot hold on some system, `/`
    /// among them, and `%` itself. So no key leaves the directory, and no two share a file.
    pub fn write_with<E: Into<Error>>(
        &self,
        key: &str,
        extension: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<PathBuf> {
        let name = escape_file_name(&format!("{key}.{extension}"));
        let path = self.path.join(&name);
        let mut file = match File::create_new(self.staging.path().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(PipelineError::FileNameTaken).in_file(path);
            }
            file => BufWriter::new(file.in_file(&path)?),
        };
        write(&mut file).in_file(&path)?;
        file.flush().in_file(&path)?;
        Ok(path)
    }

    /// Moves the files into the directory, in place of any with the same names.
    pub fn commit(self) -> Result<()> {
        fs::create_dir_all(&self.path).in_file(&self.path)?;
        for entry in fs::read_dir(self.staging.path()).in_file(&self.path)? {
            let entry = entry.in_file(&self.path)?;
            let path = self.path.join(entry.file_name());
            fs::rename(entry.path(), &path).in_file(path)?;
        }
        Ok(())
    }
}

fn escape_file_name(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for c in name.chars() {
        if c.is_ascii_control() || r#"%/\:*?"<>|"#.contains(c) {
            escaped += &format!("%{:02X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
