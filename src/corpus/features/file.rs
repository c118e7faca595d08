//! What the readers of all formats share.

use std::io;
use std::path::Path;

use crate::corpus::CorpusError;
use crate::corpus::parameter_kind::ParameterKind;

/// The shape and metadata of a matrix, from its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Shape {
    /// The number of rows.
    pub frames: usize,
    /// The number of columns.
    pub dim: usize,
    /// The kind, in an HTK file.
    pub kind: Option<ParameterKind>,
    /// The time from one frame to the next in units of 100 ns, if the file says.
    pub period: Option<u32>,
}

impl Shape {
    /// The limit on the columns of a matrix with no rows, which the file size does not bound.
    pub(super) const MAX_EMPTY_DIM: usize = 1 << 24;

    pub(super) fn plain(frames: usize, dim: usize) -> Self {
        Self { frames, dim, kind: None, period: None }
    }

    pub(crate) fn period_or_usual(&self) -> u32 {
        self.period.unwrap_or(crate::corpus::USUAL_PERIOD)
    }

    /// Whether both have the same dimension, kind and period. A dimension of 0 matches anything.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let meaning = |shape: &Self| (shape.dim, shape.kind.map(|k| k.content()), shape.period);
        self.dim == 0 || other.dim == 0 || meaning(self) == meaning(other)
    }

    pub(crate) fn describe_frame(&self) -> String {
        match self.kind {
            Some(kind) => {
                let milliseconds = f64::from(self.period_or_usual()) / 1e4;
                format!("{} values of {} every {milliseconds} ms", self.dim, kind.content())
            }
            None => format!("{} values", self.dim),
        }
    }
}

/// An error in a feature file, without the file's name.
#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    NotHtk,
    WrongSize { expected: u64, found: u64 },
    Checksum { stored: u16, computed: u16 },
    Range { axis: &'static str, first: usize, last: usize, len: usize },
    Damaged(String),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("the file ends inside a matrix".into()),
            _ => Self::Io(cause),
        }
    }
}

impl Fault {
    pub(super) fn of(self, path: &Path) -> CorpusError {
        let path = path.into();
        match self {
            Self::Io(cause) => CorpusError::UnreadableFeatures { path, cause },
            Self::NotHtk => CorpusError::NotFeatures { path },
            Self::WrongSize { expected, found } => CorpusError::WrongSize { path, expected, found },
            Self::Checksum { stored, computed } => {
                CorpusError::BadChecksum { path, stored, computed }
            }
            Self::Range { axis, first, last, len } => {
                CorpusError::BadRange { path, axis, first, last, len }
            }
            Self::Damaged(what) => CorpusError::DamagedFeatures { path, what },
        }
    }
}
