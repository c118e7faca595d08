//! What went wrong, and where.

use std::path::Path;
use std::{fmt, io};

use crate::corpus::CorpusError;
use crate::formats::FormatError;
use crate::pipeline::PipelineError;
use crate::simd::instruction_set::NoSuchInstructionSet;
use crate::{CudaError, DecodeError, FsaError, GrammarError, Place, TextError, WordsError};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an [`Error`], by the part of the library that found it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A line of text, a symbol table, a lexicon or a target is invalid.
    #[error(transparent)]
    Text(TextError),
    /// The GPU is not usable.
    #[error(transparent)]
    Cuda(#[from] CudaError),
    /// A graph cannot be built as asked.
    #[error(transparent)]
    Fsa(#[from] FsaError),
    /// Words cannot be spelled through a lexicon.
    #[error(transparent)]
    Words(#[from] WordsError),
    /// A language model or a decoding graph is invalid.
    #[error(transparent)]
    Grammar(#[from] GrammarError),
    /// Graphs and scores are inconsistent with each other.
    #[error(transparent)]
    Score(#[from] crate::ScoreError),
    /// Scores cannot be decoded.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// Transcripts, a script or features are invalid.
    #[error(transparent)]
    Corpus(#[from] CorpusError),
    /// A graph or a result cannot be read or written.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// The inputs of a job are inconsistent with each other.
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
}

impl From<TextError> for ErrorKind {
    fn from(cause: TextError) -> Self {
        match cause {
            TextError::Io(cause) => Self::Io(cause),
            cause => Self::Text(cause),
        }
    }
}

impl From<NoSuchInstructionSet> for ErrorKind {
    fn from(cause: NoSuchInstructionSet) -> Self {
        Self::Score(cause.into())
    }
}

/// An error's cause, with the file and line that it concerns. It displays as one line.
#[derive(Debug)]
pub struct Error(Box<(Option<Place>, ErrorKind)>);

impl Error {
    /// The error of `cause`, found at `place`.
    #[doc(hidden)]
    pub fn at(place: Place, cause: impl Into<ErrorKind>) -> Self {
        Self(Box::new((Some(place), cause.into())))
    }

    /// The location of the error in the input, if there is a single one.
    pub fn place(&self) -> Option<&Place> {
        self.0.0.as_ref()
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.1
    }

    /// Replaces or sets the location.
    pub(crate) fn map_place(mut self, restate: impl FnOnce(Option<Place>) -> Place) -> Self {
        self.0.0 = Some(restate(self.0.0.take()));
        self
    }
}

impl<C: Into<ErrorKind>> From<C> for Error {
    fn from(cause: C) -> Self {
        Self(Box::new((None, cause.into())))
    }
}

impl From<ctcgraph_lexicon::Error> for Error {
    fn from(error: ctcgraph_lexicon::Error) -> Self {
        let (place, cause) = error.into_parts();
        Self(Box::new((place, cause.into())))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place}: {}", self.kind()),
            None => self.kind().fmt(f),
        }
    }
}

impl std::error::Error for Error {}

/// Attaches a file name to an error that has no location yet.
pub(crate) trait InFile<T> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|e| e.into().map_place(|place| place.unwrap_or_else(|| Place::file(path))))
    }
}
