//! A file that is read in place.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;

use crate::Result;
use crate::error::InFile;
use crate::lm::error::KenlmError;

/// It stays valid if the file is deleted or another is moved over it, but not if it is written to.
pub(in crate::lm) struct MappedFile {
    file: File,
    path: Arc<Path>,
    stamp: (u64, SystemTime),
}

impl MappedFile {
    pub(super) fn new(file: &File, path: Arc<Path>) -> io::Result<(Self, Bytes)> {
        // SAFETY: each job starts with `check_unchanged`, and `NgramLm::read` asks that the file is not
        // written to during one.
        let bytes = Bytes::from_owner(unsafe { memmap2::Mmap::map(file) }?);
        Ok((Self { file: file.try_clone()?, path, stamp: stamp_of(file)? }, bytes))
    }

    pub(in crate::lm) fn check_unchanged(&self) -> Result<()> {
        match stamp_of(&self.file).in_file(&*self.path)? == self.stamp {
            true => Ok(()),
            false => Err(KenlmError::Overwritten).in_file(&*self.path),
        }
    }
}

fn stamp_of(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}
