//! Noticing that a file is no longer the one that was read.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::UNIX_EPOCH;

/// A smaller file can be rewritten within one tick of its clock, and costs little to read again.
const SMALL_BYTES: u64 = 1 << 20;

/// A file's size, its time in nanoseconds, and its CRC-32.
pub(crate) type Fingerprint = (u64, u128, u32);

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FileStamp {
    bytes: u64,
    time: u128,
    /// Of a small file.
    checksum: Option<u32>,
}

impl FileStamp {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        let time = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let is_small = metadata.is_file() && metadata.len() <= SMALL_BYTES;
        Ok(Self {
            bytes: metadata.len(),
            time,
            checksum: is_small.then(|| checksum(path)).transpose()?,
        })
    }

    /// `path` must still have this stamp.
    pub(crate) fn fingerprint(self, path: &Path) -> io::Result<Fingerprint> {
        Ok((self.bytes, self.time, self.checksum.map_or_else(|| checksum(path), Ok)?))
    }

    /// Whether the file at `path`, which has this stamp, is the one that had `fingerprint` or a copy.
    pub(crate) fn matches(self, path: &Path, (bytes, time, crc): Fingerprint) -> io::Result<bool> {
        let is_untouched = self.checksum.is_none() && time == self.time;
        Ok(bytes == self.bytes && (is_untouched || self.fingerprint(path)?.2 == crc))
    }
}

fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut crc) =
        (BufReader::with_capacity(1 << 18, File::open(path)?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        crc.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    Ok(crc.finalize())
}
