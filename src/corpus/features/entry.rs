//! Locating and reading one matrix.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::file::Fault;
use super::kaldi::Archive;
use super::{Matrix, Real, Shape, Spooled, htk, npy, npz};
use crate::corpus::CorpusError;
use crate::corpus::seekable::Seekable;
use crate::threads::check_interrupt;
use crate::{Error, Excerpt, Place, Result};

/// An utterance's key, and where its matrix is.
#[derive(Clone, Debug)]
pub struct MatrixEntry {
    pub(super) key: Arc<str>,
    /// HTK's logical name for the utterance, if it differs from the file name.
    pub(super) logical_name: Option<Box<str>>,
    pub(super) file: Arc<MatrixFile>,
    pub(super) location: Location,
    pub(super) weight: f32,
    /// The line of the script, if one lists it.
    pub(super) line: Option<Place>,
}

/// A file, which the entries of an archive share so that its header is read once.
#[derive(Debug)]
pub(super) struct MatrixFile {
    pub(super) bytes: Seekable,
    htk_header: OnceLock<htk::Header>,
}

#[derive(Clone, Debug)]
pub(super) enum Location {
    Htk { rows: Span },
    Kaldi { offset: u64, rows: Span, cols: Span },
    Npy,
    Npz(npz::Member),
    Spooled(Spooled),
}

/// A range of rows or columns. Both ends are inclusive, as in script files.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub(super) first: usize,
    /// Without one, it runs to the end.
    pub(super) last: Option<usize>,
    /// How far past the end `last` may be.
    pub(super) slack: usize,
}

impl Span {
    /// Clips the range to `len` rows or columns, and also returns how many lay past the end.
    fn within(self, len: usize, axis: &'static str) -> Result<(Range<usize>, usize), Fault> {
        let Self { first, last, slack } = self;
        match last.unwrap_or(len.saturating_sub(1)) {
            _ if first == 0 && last.is_none() => Ok((0..len, 0)),
            last if first > last || first >= len || last >= len + slack => {
                Err(Fault::Range { axis, first, last, len })
            }
            last => Ok((first..len.min(last + 1), (last + 1).saturating_sub(len))),
        }
    }
}

impl MatrixFile {
    pub(super) fn new(bytes: Seekable) -> Arc<Self> {
        Arc::new(Self { bytes, htk_header: OnceLock::new() })
    }

    fn htk_header(&self, open: Option<&File>) -> Result<&htk::Header, Fault> {
        if let Some(header) = self.htk_header.get() {
            return Ok(header);
        }
        let read = |file: &File| htk::Header::read(file, file.metadata()?.len());
        let header = open.map_or_else(|| read(&self.bytes.open()?), read)?;
        Ok(self.htk_header.get_or_init(|| header))
    }
}

impl MatrixEntry {
    pub(super) fn new(key: &str, file: Arc<MatrixFile>, location: Location) -> Self {
        Self { key: key.into(), logical_name: None, file, location, weight: 1.0, line: None }
    }

    /// The key of the utterance.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The file that holds the matrix.
    #[doc(hidden)]
    pub fn path(&self) -> &Path {
        &self.file.bytes.path
    }

    /// TNet's weight of the utterance, which is 1 by default.
    #[doc(hidden)]
    pub fn weight(&self) -> f32 {
        self.weight
    }

    /// The line of the script that lists it, or else its file.
    pub fn place(&self) -> Place {
        self.line.clone().unwrap_or_else(|| Place::File(self.file.bytes.path.clone()))
    }

    /// Reads the header, and checks it against the size of the file.
    ///
    /// # Errors
    /// Fails if the file cannot be read, its header is invalid or disagrees with its size, or the
    /// entry's range is out of bounds.
    #[doc(hidden)]
    pub fn shape(&self) -> Result<Shape> {
        self.find_shape().map_err(|fault| self.error(fault))
    }

    /// Reads the matrix. An HTK file's checksum is verified if the entry is all of the file.
    ///
    /// # Errors
    /// Fails as [`shape`](Self::shape) does, or if the data is damaged or fails its checksum.
    pub fn read<T: Real>(&self) -> Result<Matrix<T>> {
        self.read_widened(0, 0)
    }

    /// Checks that `matrix`, which was read from this entry, contains no NaN.
    ///
    /// # Errors
    /// Fails on the first NaN, and gives its row and column.
    pub(crate) fn expect_numbers<T: Real>(&self, matrix: &Matrix<T>) -> Result<()> {
        let Some(at) = matrix.data().iter().position(|&value| value.into().is_nan()) else {
            return Ok(());
        };
        let (key, row, col) = (self.key().into(), at / matrix.cols(), at % matrix.cols());
        Err(Error::at(self.place(), CorpusError::NotANumber { key, row, col }))
    }

    /// Reads the matrix with extra rows at each end: the adjacent frames of an HTK archive where
    /// there are any, and otherwise copies of the first or last frame.
    pub(crate) fn read_widened<T: Real>(&self, before: usize, after: usize) -> Result<Matrix<T>> {
        self.load(before, after).map_err(|fault| self.error(fault))
    }

    /// Verifies the checksum of an HTK file that this entry is only a part of.
    pub(crate) fn verify_archive(&self) -> Result<()> {
        let Location::Htk { rows } = self.location else { return Ok(()) };
        // A bad header or range is reported by `shape`.
        let Ok(header) = self.file.htk_header(None) else { return Ok(()) };
        if rows.within(header.frames, "frames").is_ok_and(|(rows, _)| rows.len() == header.frames) {
            return Ok(());
        }
        let verify = || header.verify(&self.file.bytes.open()?);
        verify().map_err(|fault| self.error(fault))
    }

    /// The name that masks are matched against.
    pub(crate) fn logical_name(&self) -> Cow<'_, str> {
        match (&self.logical_name, &self.location) {
            (Some(name), _) => name.as_ref().into(),
            (None, Location::Kaldi { .. } | Location::Npz(_)) => self.key().into(),
            (None, _) => self.path().to_string_lossy(),
        }
    }

    /// Checks that this entry's `shape` has the same dimension, kind and period as that of `first`.
    pub(crate) fn expect_like(&self, shape: &Shape, first: &Self, expected: &Shape) -> Result<()> {
        if shape.agrees_with(expected) {
            return Ok(());
        }
        let (key, first) = (self.key().into(), first.key().into());
        let (found, expected) = (shape.describe_frame(), expected.describe_frame());
        Err(Error::at(
            self.place(),
            CorpusError::MismatchedFeatures { key, found, first, expected },
        ))
    }

    fn error(&self, fault: Fault) -> Error {
        match (&self.line, fault) {
            (Some(line), fault) => Error::at(line.clone(), fault.of(self.path())),
            // The file was assumed to be HTK only because it contains a zero byte.
            (None, Fault::NotHtk) => {
                let what = "this is not an HTK feature file, a .npy file, an archive or a script; \
                            text in UTF-16 needs a byte order mark";
                Fault::Damaged(what.into()).of(self.path()).into()
            }
            (None, Fault::Damaged(what)) if matches!(self.location, Location::Npz(_)) => {
                Fault::Damaged(format!("{}: {what}", Excerpt(self.key()))).of(self.path()).into()
            }
            (None, fault) => fault.of(self.path()).into(),
        }
    }

    fn find_shape(&self) -> Result<Shape, Fault> {
        check_interrupt();
        match self.location {
            Location::Spooled(ref matrix) => Ok(matrix.shape()),
            Location::Npz(ref member) => member.shape(self.file.bytes.open()?),
            Location::Npy => Ok(npy::Header::of_file(&self.file.bytes.open()?)?.shape),
            Location::Htk { rows } => {
                let header = self.file.htk_header(None)?;
                let (rows, missing) = rows.within(header.frames, "frames")?;
                Ok(header.shape(rows.len() + missing))
            }
            Location::Kaldi { offset, rows, cols } => {
                let whole = Archive::at(self.file.bytes.open()?, offset)?.skip()?;
                let rows = rows.within(whole.frames, "frames")?.0;
                Ok(Shape::plain(rows.len(), cols.within(whole.dim, "columns")?.0.len()))
            }
        }
    }

    fn load<T: Real>(&self, before: usize, after: usize) -> Result<Matrix<T>, Fault> {
        check_interrupt();
        let open = || self.file.bytes.open();
        match self.location {
            Location::Spooled(ref matrix) => Ok(matrix.read()?.padded(before, after)),
            Location::Npz(ref member) => Ok(member.read(open()?)?.padded(before, after)),
            Location::Npy => {
                let file = open()?;
                Ok(npy::Header::of_file(&file)?.read_matrix(&file)?.padded(before, after))
            }
            Location::Htk { rows } => {
                let file = open()?;
                let header = self.file.htk_header(Some(&file))?;
                let (rows, missing) = rows.within(header.frames, "frames")?;
                let (earlier, later) =
                    (before.min(rows.start), after.min(header.frames - rows.end));
                let matrix = header.read_rows(&file, rows.start - earlier..rows.end + later)?;
                Ok(matrix.padded(before - earlier, after - later + missing))
            }
            Location::Kaldi { offset, rows, cols } => {
                let mut matrix = Archive::at(open()?, offset)?.read()?;
                let rows = rows.within(matrix.rows(), "frames")?.0;
                let cols = cols.within(matrix.cols(), "columns")?.0;
                if (rows.len(), cols.len()) != (matrix.rows(), matrix.cols()) {
                    matrix = matrix.part(rows, cols);
                }
                Ok(matrix.padded(before, after))
            }
        }
    }
}
