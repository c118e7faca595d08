//! Unicode's normal forms.

use std::borrow::Cow;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{
    IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfd_quick, is_nfkc_quick,
};

/// A Unicode normal form, in which text that looks the same has the same code points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum NormalForm {
    /// Composed: a letter and its combining marks are one character where possible
    Nfc,
    /// Decomposed: a letter and its combining marks are separate characters
    Nfd,
    /// As nfc, and ligatures, full-width letters and the like become plain
    Nfkc,
}

impl NormalForm {
    /// `text` in this form.
    #[doc(hidden)]
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            _ if text.is_ascii() || self.passes_quick_check(text.chars()) => text.into(),
            Self::Nfc => text.nfc().collect(),
            Self::Nfd => text.nfd().collect(),
            Self::Nfkc => text.nfkc().collect(),
        }
    }

    /// Whether `c` is already normalized and cannot combine with the preceding character.
    pub(crate) fn is_stable(self, c: char) -> bool {
        self.passes_quick_check([c].into_iter()) && canonical_combining_class(c) == 0
    }

    fn passes_quick_check(self, chars: impl Iterator<Item = char>) -> bool {
        let answer = match self {
            Self::Nfc => is_nfc_quick(chars),
            Self::Nfd => is_nfd_quick(chars),
            Self::Nfkc => is_nfkc_quick(chars),
        };
        answer == IsNormalized::Yes
    }
}
