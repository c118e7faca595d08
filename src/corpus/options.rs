//! Options for reading transcripts and script files.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8};

use crate::{Error, TextError};

/// Which labels of an MLF make the transcript. It parses from a number or `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// The labels of one level. The first label on a line has level 1.
    Number(NonZeroUsize),
    /// Every label, in reading order.
    All,
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse() {
            Ok(number) => Ok(Self::Number(number)),
            Err(_) if text == "all" => Ok(Self::All),
            Err(_) => Err(TextError::syntax("a level from 1, or all", text).into()),
        }
    }
}

/// How much of a file name or pattern is the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Keys {
    /// Keep the directories
    #[default]
    Path,
    /// Drop the directories, in both transcripts and scripts
    Stem,
}

/// The program whose rules split a script into entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum ScriptDialect {
    /// White space separates entries, unless it is quoted
    Htk,
    /// Each line is one entry, spaces included
    Cntk,
    /// White space separates entries, and backslashes are slashes
    Tnet,
    /// Each line is `key path:offset`
    Kaldi,
}

/// The options of [`Transcripts`](super::Transcripts) and [`Matrices`](super::Matrices), named as
/// on the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct ReadOptions {
    /// The encoding of transcripts and scripts, such as gbk or latin1
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "LABEL", default_value = "utf-8"),
        arg(value_parser = ctcgraph_lexicon::parse_encoding)
    )]
    pub(super) encoding: &'static Encoding,

    /// The label level of an MLF, from 1 for the first label on a line
    #[cfg_attr(feature = "cli", arg(long, value_name = "N|all"))]
    pub(super) level: Option<Level>,

    /// How much of a file name or pattern is the key
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub(super) keys: Keys,

    /// How to split a script whose lines have white space
    #[cfg_attr(feature = "cli", arg(long, value_enum, value_name = "DIALECT"))]
    pub(super) scp_dialect: Option<ScriptDialect>,

    /// CNTK's `prefixPathInSCP`
    #[cfg_attr(feature = "cli", arg(skip))]
    pub(super) path_prefix: Option<PathBuf>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            encoding: UTF_8,
            level: None,
            keys: Keys::default(),
            scp_dialect: None,
            path_prefix: None,
        }
    }
}

impl ReadOptions {
    /// Sets the encoding, which is UTF-8 by default. A byte order mark overrides it.
    pub fn encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// The encoding that has been set.
    #[doc(hidden)]
    pub fn text_encoding(&self) -> &'static Encoding {
        self.encoding
    }

    /// Picks an MLF's labels. The default is level 1, except that a line with several labels and
    /// no times is then an error: people write whole sentences that way.
    pub fn level(self, level: Level) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Sets how much of a name is the key.
    pub fn keys(self, keys: Keys) -> Self {
        Self { keys, ..self }
    }

    /// Names a script's dialect. By default, a line that the dialects would read differently is an
    /// error.
    pub fn scp_dialect(self, dialect: ScriptDialect) -> Self {
        Self { scp_dialect: Some(dialect), ..self }
    }
}
