//! Lists that may be too long for memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;

use crate::Result;
use crate::error::InFile;
use crate::threads::check_interrupt;

/// The bytes that all tapes together may still keep in memory.
#[derive(Clone)]
pub(super) struct Budget {
    left: Arc<AtomicUsize>,
    /// Tapes are written and read this much at a time.
    chunk_bytes: usize,
}

impl Budget {
    pub(super) fn new(bytes: usize) -> Self {
        Self { left: Arc::new(bytes.into()), chunk_bytes: (bytes / 256).clamp(1 << 10, 256 << 10) }
    }

    fn take(&self, bytes: usize) -> bool {
        self.left.try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}

enum Chunk<T> {
    Held(Vec<T>),
    Stored { offset: u64, len: usize },
}

/// A list that grows at its end, and is read in chunks. What the budget cannot hold goes to a temporary
/// file. That file has no name, so nothing is left behind however the process ends.
pub(super) struct Tape<T> {
    chunks: Vec<Chunk<T>>,
    open: Vec<T>,
    file: Option<File>,
    budget: Budget,
    held_bytes: usize,
}

impl<T: Pod> Tape<T> {
    pub(super) fn new(budget: &Budget) -> Self {
        Self {
            chunks: Vec::new(),
            open: Vec::new(),
            file: None,
            budget: budget.clone(),
            held_bytes: 0,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, value: T) -> Result<()> {
        if self.open.len() == self.open.capacity() {
            self.flush()?;
            self.open.reserve_exact(self.chunk_len());
        }
        self.open.push(value);
        Ok(())
    }

    /// Writes `values` to the file, whatever the budget.
    pub(super) fn spill(&mut self, values: &[T]) -> Result<()> {
        values.chunks(self.chunk_len()).try_for_each(|chunk| self.store(chunk))
    }

    /// Makes all that has been pushed readable.
    pub(super) fn flush(&mut self) -> Result<()> {
        let values = std::mem::take(&mut self.open);
        if values.is_empty() {
            return Ok(());
        } else if !self.budget.take(size_of_val(&values[..])) {
            return self.store(&values);
        }
        self.held_bytes += size_of_val(&values[..]);
        self.chunks.push(Chunk::Held(values));
        Ok(())
    }

    pub(super) fn num_chunks(&self) -> usize {
        self.chunks.len()
    }

    pub(super) fn chunk(&self, index: usize) -> Result<Cow<'_, [T]>> {
        check_interrupt();
        match (&self.chunks[index], self.file.as_ref()) {
            (Chunk::Held(values), _) => Ok(values.into()),
            (&Chunk::Stored { offset, len }, file) => in_temporary_file(|| {
                let (mut file, mut values) =
                    (file.ok_or(io::ErrorKind::NotFound)?, vec![T::zeroed(); len]);
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(bytemuck::cast_slice_mut(&mut values)).map(|()| values.into())
            }),
        }
    }

    fn chunk_len(&self) -> usize {
        self.budget.chunk_bytes / size_of::<T>()
    }

    fn store(&mut self, values: &[T]) -> Result<()> {
        check_interrupt();
        in_temporary_file(|| {
            let file = match self.file.take() {
                Some(file) => self.file.insert(file),
                None => self.file.insert(tempfile::tempfile()?),
            };
            self.chunks
                .push(Chunk::Stored { offset: file.seek(SeekFrom::End(0))?, len: values.len() });
            file.write_all(bytemuck::cast_slice(values))
        })
    }
}

impl<T> Drop for Tape<T> {
    fn drop(&mut self) {
        self.budget.left.fetch_add(self.held_bytes, Relaxed);
    }
}

fn in_temporary_file<T>(access: impl FnOnce() -> io::Result<T>) -> Result<T> {
    let explain = |cause: io::Error| {
        let message = format!("a temporary file failed: {cause}; raise --memory, or set TMPDIR");
        io::Error::new(cause.kind(), message)
    };
    access().map_err(explain).in_file(tempfile::env::temp_dir())
}
