//! NumPy's `.npz` files: zip archives with a `KEY.npy` for each matrix.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::file::Fault;
use super::{Matrix, Real, Shape, npy};
use crate::{Excerpt, MAX_UNPACK_RATIO, SPARE_UNPACK_BYTES};

pub(super) const MAGIC: &[u8; 2] = b"PK";

/// Where a member lies, so that any thread can read it without the archive's directory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    offset: u64,
    stored_bytes: u64,
    bytes: u64,
    checksum: u32,
    is_deflated: bool,
}

/// Whether a file that begins with `start` is a zip archive, even an empty one.
pub(super) fn is_archive(start: &[u8]) -> bool {
    matches!(start.strip_prefix(MAGIC), Some([3, 4, ..] | [5, 6, ..]))
}

/// The key and the place of each matrix.
pub(super) fn members(file: File) -> Result<Vec<(String, Member)>, Fault> {
    let damaged = |error| Fault::Damaged(format!("this .npz file is damaged: {error}"));
    let file_bytes = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let count = archive.len();
    let member = |index| {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        let refuse =
            |why: &str| Err(Fault::Damaged(format!("its member {} {why}", Excerpt(&name))));
        let member = Member {
            offset: entry.data_start().unwrap_or(file_bytes),
            stored_bytes: entry.compressed_size(),
            bytes: entry.size(),
            checksum: entry.crc32(),
            is_deflated: entry.compression() == CompressionMethod::DEFLATE,
        };
        let is_stored = entry.compression() == CompressionMethod::STORE;
        match name.strip_suffix(".npy") {
            None => refuse("is not a .npy file, so this is not what numpy.savez writes"),
            _ if entry.encrypted() || !(is_stored || member.is_deflated) => {
                refuse("is packed in a way that NumPy does not use")
            }
            _ if member.stored_bytes > file_bytes.saturating_sub(member.offset) => {
                refuse("is cut off")
            }
            _ if member.bytes > member.stored_bytes * MAX_UNPACK_RATIO + SPARE_UNPACK_BYTES => {
                refuse(&format!(
                    "unpacks to more than {MAX_UNPACK_RATIO} times its size, which is the limit"
                ))
            }
            Some(key) => Ok((key.to_owned(), member)),
        }
    };
    (0..count).map(member).collect()
}

impl Member {
    pub(super) fn shape(self, file: File) -> Result<Shape, Fault> {
        Ok(npy::Header::read(self.open(file)?, self.bytes)?.shape)
    }

    pub(super) fn read<T: Real>(self, file: File) -> Result<Matrix<T>, Fault> {
        // The buffer grows as bytes arrive, since the size in the header cannot be trusted.
        let mut bytes = Vec::new();
        self.open(file)?.take(self.bytes).read_to_end(&mut bytes)?;
        if bytes.len() as u64 != self.bytes {
            return Err(Fault::Damaged("the member is shorter than the archive says".into()));
        }
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        if crc.sum() != self.checksum {
            return Err(Fault::Damaged("the checksum of a member is wrong".into()));
        }
        let mut values = &bytes[..];
        npy::Header::read(&mut values, self.bytes)?.read_matrix(values)
    }

    fn open(self, mut file: File) -> io::Result<Box<dyn Read>> {
        file.seek(SeekFrom::Start(self.offset))?;
        let stored = file.take(self.stored_bytes);
        Ok(match self.is_deflated {
            true => Box::new(DeflateDecoder::new(BufReader::new(stored))),
            false => Box::new(stored),
        })
    }
}
