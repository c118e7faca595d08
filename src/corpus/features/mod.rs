//! Feature files.

mod header;

use std::path::PathBuf;

use super::{CorpusError, ScriptEntry};
use crate::{Error, Result};
use header::Header;

/// Finds the lengths of script entries from their files' headers.
#[derive(Default)]
pub(crate) struct FrameCounter {
    /// The entries of an archive follow each other, so its header is read once.
    last: Option<(PathBuf, usize)>,
}

impl FrameCounter {
    pub(crate) fn frames(&mut self, entry: &ScriptEntry) -> Result<usize> {
        self.count(entry).map_err(|cause| Error::at(entry.place(), cause))
    }

    fn count(&mut self, entry: &ScriptEntry) -> Result<usize, CorpusError> {
        let path = entry.path();
        let frames = match &self.last {
            Some((last, frames)) if last == path => *frames,
            _ => self.last.insert((path.into(), Header::read(path)?.frames())).1,
        };
        let Some((first, last)) = entry.range else { return Ok(frames) };
        let last = last.unwrap_or(frames.saturating_sub(1));
        if first > last || last >= frames {
            return Err(CorpusError::BadRange { path: path.into(), first, last, frames });
        }
        Ok(last - first + 1)
    }
}
