//! Options for reading a lexicon.

use encoding_rs::Encoding;

/// The file format of a lexicon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum LexiconFormat {
    /// A word and its units, as in icefall's and Kaldi's lexicon.txt
    #[default]
    #[cfg_attr(feature = "clap", value(aliases = ["icefall", "kaldi"]))]
    Plain,
    /// A word, a probability and the units, as in Kaldi's lexiconp.txt
    #[cfg_attr(feature = "clap", value(aliases = ["lexiconp", "kaldi-prob"]))]
    Prob,
    /// Either form of CMUdict, with comments and numbered variants
    Cmudict,
    /// The Montreal Forced Aligner's, with up to four numbers after the word
    Mfa,
    /// HTK's, with escapes, an optional output symbol and an optional probability
    Htk,
}

/// The options of [`Lexicon::read_with`](crate::Lexicon::read_with).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct LexiconOptions {
    /// The file format of the lexicon [default: plain]
    #[cfg_attr(feature = "clap", arg(long, value_enum, value_name = "FORMAT"))]
    #[cfg_attr(feature = "clap", arg(requires = "lexicon"))]
    pub(super) lexicon_format: Option<LexiconFormat>,

    /// The lexicon's encoding, such as gbk or latin1 [default: utf-8]
    #[cfg_attr(feature = "clap", arg(long, value_name = "LABEL"))]
    #[cfg_attr(feature = "clap", arg(value_parser = crate::parse_encoding))]
    #[cfg_attr(feature = "clap", arg(requires = "lexicon"))]
    pub(super) lexicon_encoding: Option<&'static Encoding>,

    /// Remove this unit, such as HTK's sp, from every pronunciation; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "SYMBOL", requires = "lexicon"))]
    pub(super) drop: Vec<String>,

    /// Drop the stress digits of the lexicon's ARPAbet vowels, so that AH0 is AH
    #[cfg_attr(feature = "clap", arg(long, requires = "lexicon"))]
    pub(super) strip_stress: bool,
}

impl LexiconOptions {
    /// Sets the format. If none is set, the file is read as plain, and it is an error if it looks
    /// like another format.
    pub fn format(self, format: LexiconFormat) -> Self {
        Self { lexicon_format: Some(format), ..self }
    }

    /// Sets the encoding, which is UTF-8 by default. Release 0.7b of CMUdict is Latin-1.
    pub fn encoding(self, encoding: &'static Encoding) -> Self {
        Self { lexicon_encoding: Some(encoding), ..self }
    }

    /// Removes `unit` from every pronunciation. Pronunciations of a word that become equal are
    /// merged.
    pub fn drop_unit(mut self, unit: impl Into<String>) -> Self {
        self.drop.push(unit.into());
        self
    }

    /// Drops the stress digits of ARPAbet vowels. Pronunciations that become equal are merged.
    pub fn strip_stress(self, strip_stress: bool) -> Self {
        Self { strip_stress, ..self }
    }
}
