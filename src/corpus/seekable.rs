//! Random access to files.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

use crate::error::InFile;
use crate::{Input, Result};

/// A file that any thread can open for itself, so that none shares a position or a lock.
#[derive(Debug)]
pub(super) struct Seekable {
    pub(super) path: Arc<Path>,
    /// A temporary copy, for a pipe or a compressed file.
    copy: Option<TempPath>,
}

impl Seekable {
    /// A regular file. It is not opened until it is read.
    pub(super) fn at(path: &Path) -> Self {
        let path = path.into();
        ctcgraph_lexicon::opened::note(&path);
        Self { path, copy: None }
    }

    /// Anything that [`Input`] opens.
    pub(super) fn from_input(path: &Path) -> Result<Self> {
        let is_packed = path.extension().is_some_and(|extension| extension == "gz");
        if path.as_os_str() != "-" && !is_packed && fs::metadata(path).in_file(path)?.is_file() {
            return Ok(Self::at(path));
        }
        let mut copy = NamedTempFile::new().in_file(std::env::temp_dir())?;
        io::copy(&mut Input::open(path)?, &mut copy).in_file(path)?;
        Ok(Self { path: path.into(), copy: Some(copy.into_temp_path()) })
    }

    pub(super) fn open(&self) -> io::Result<File> {
        File::open(self.copy.as_deref().unwrap_or(&self.path))
    }
}
