//! NumPy's `.npz` files: zip archives with a `KEY.npy` for each matrix.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::Arc;

use zip::ZipArchive;
use zip::read::{ZipArchiveMetadata, ZipFile};
use zip::result::ZipError;

use super::file::Fault;
use super::{Matrix, Real, Shape, npy};
use crate::{Excerpt, MAX_UNPACK_RATIO, SPARE_UNPACK_BYTES};

pub(super) const MAGIC: &[u8; 2] = b"PK";

/// A position in the archive's directory, which threads share, each with a file of its own.
#[derive(Clone, Debug)]
pub(super) struct Member(Arc<ZipArchiveMetadata>, usize);

/// Whether a file that begins with `start` is a zip archive, even an empty one.
pub(super) fn is_archive(start: &[u8]) -> bool {
    matches!(start.strip_prefix(MAGIC), Some([3, 4, ..] | [5, 6, ..]))
}

fn damaged(error: impl Into<ZipError>) -> Fault {
    Fault::Damaged(format!("this .npz file is damaged: {}", error.into()))
}

/// The key and the place of each matrix.
pub(super) fn members(file: File) -> Result<Vec<(String, Member)>, Fault> {
    let file_bytes = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let (directory, count) = (archive.metadata(), archive.len());
    let member = |index| {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(entry.name_raw());
        let refuse =
            |why: &str| Err(Fault::Damaged(format!("its member {} {why}", Excerpt(&name))));
        let most = entry.compressed_size().min(file_bytes) * MAX_UNPACK_RATIO + SPARE_UNPACK_BYTES;
        match name.strip_suffix(".npy") {
            None => refuse("is not a .npy file, so this is not what numpy.savez writes"),
            _ if entry.size() > most => refuse(&format!(
                "unpacks to more than {MAX_UNPACK_RATIO} times its size, which is the limit"
            )),
            Some(key) => Ok((key.to_owned(), Member(directory.clone(), index))),
        }
    };
    (0..count).map(member).collect()
}

impl Member {
    pub(super) fn shape(&self, file: File) -> Result<Shape, Fault> {
        self.with_entry(file, |entry, size| Ok(npy::Header::read(entry, size)?.shape))
    }

    pub(super) fn read<T: Real>(&self, file: File) -> Result<Matrix<T>, Fault> {
        // The buffer grows as bytes arrive, since the stated size cannot be trusted. Asking for one
        // more reaches the end, where the checksum is compared.
        let mut bytes = Vec::new();
        let size = self.with_entry(file, |entry, size| {
            entry.take(size + 1).read_to_end(&mut bytes).map(|_| size).map_err(damaged)
        })?;
        if bytes.len() as u64 != size {
            return Err(Fault::Damaged(
                "the member is shorter or longer than the archive says".into(),
            ));
        }
        let mut values = &bytes[..];
        npy::Header::read(&mut values, size)?.read_matrix(values)
    }

    fn with_entry<T>(
        &self,
        file: File,
        read: impl FnOnce(ZipFile<'_, BufReader<File>>, u64) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        // SAFETY: memory is not at stake. If the file has changed, its checksums fail.
        let mut archive =
            unsafe { ZipArchive::unsafe_new_with_metadata(BufReader::new(file), self.0.clone()) };
        let entry = archive.by_index(self.1).map_err(damaged)?;
        let size = entry.size();
        read(entry, size)
    }
}
