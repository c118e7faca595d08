//! Where the results of many keys go: all to one file, or each to its own.

use std::io::Write;
use std::path::Path;

use super::{Job, OutputDir, OutputFile};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) enum Destination {
    File(OutputFile),
    Directory(OutputDir),
}

impl Destination {
    pub(super) fn create(job: &Job, path: &Path, is_directory: bool) -> Result<Self> {
        Ok(match is_directory {
            true => Self::Directory(job.directory(path)?),
            false => Self::File(job.file(path)?),
        })
    }

    /// Appends to the file, or writes `KEY.EXTENSION` in the directory.
    pub(super) fn write_with<E: Into<Error>>(
        &mut self,
        key: &str,
        extension: &str,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        match self {
            Self::File(file) => file.write_with(write),
            Self::Directory(directory) => directory.write_with(key, extension, write).map(drop),
        }
    }

    pub(super) fn close(self) -> Result<()> {
        match self {
            Self::File(file) => return file.close(),
            Self::Directory(directory) => directory.close(),
        }
        Ok(())
    }
}
