//! Where a model's n-grams can be listed. Its tables have only their hashes.

use std::io::{self, Cursor, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};

use super::{Model, NgramLm};
use crate::lm::{GrammarError, LmWarning, kenlm};
use crate::{Input, Result};

/// The name of an ARPA text in messages.
const IN_MEMORY: &str = "the language model";

pub(super) enum Source {
    File(PathBuf, &'static Encoding),
    Arpa(Bytes),
}

impl Source {
    pub(super) fn of_file(input: &Input, encoding: &'static Encoding) -> Option<Self> {
        let path = std::path::absolute(input.path()).ok()?;
        (input.stored_bytes().is_some() && path.is_file()).then_some(Self::File(path, encoding))
    }
}

impl NgramLm {
    /// The model of an ARPA text, which it keeps.
    #[doc(hidden)]
    pub fn of_arpa(text: Vec<u8>, warnings: Vec<LmWarning>) -> Result<Self> {
        let text = Bytes::from(text);
        let model =
            Self::read_model(Input::new(IN_MEMORY, Cursor::new(text.clone())), UTF_8, |_| ())?;
        Ok(Self(Arc::new(Model { source: Some(Source::Arpa(text)), warnings, ..model })))
    }

    /// The ARPA text, if the model was made here and not read from a file.
    #[doc(hidden)]
    pub fn arpa_text(&self) -> Option<&[u8]> {
        if let Some(Source::Arpa(text)) = &self.0.source { Some(text) } else { None }
    }

    /// Writes the model as an ARPA file.
    ///
    /// # Errors
    /// Fails if it is a KenLM binary, if its own file is gone, or if writing to `out` fails.
    pub fn write_arpa(&self, mut out: impl Write) -> Result<()> {
        let (mut input, _) = self.listing()?;
        if kenlm::is_binary(&mut input) {
            return Err(GrammarError::BinaryToArpa.into());
        }
        Ok(io::copy(&mut input, &mut out).map(drop)?)
    }

    pub(crate) fn listing(&self) -> Result<(Input, &'static Encoding)> {
        match self.0.source.as_ref().ok_or(GrammarError::NoListing)? {
            Source::File(path, encoding) => Ok((Input::open(path)?, encoding)),
            Source::Arpa(text) => Ok((Input::new(IN_MEMORY, Cursor::new(text.clone())), UTF_8)),
        }
    }
}
