//! Text that is ready to be split into units.

use std::borrow::Cow;

/// A segment of a word.
pub(crate) enum Part<'a> {
    /// A special token such as `<noise>`, spelled as in the table.
    Tag(Cow<'a, str>),
    /// Other text, [prepared](Speller::prepare).
    Text(Cow<'a, str>),
}

impl Part<'_> {
    pub(super) fn as_str(&self) -> &str {
        let (Self::Tag(text) | Self::Text(text)) = self;
        text
    }
}

/// The words of prepared text.
pub(crate) fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(' ').filter(|word| !word.is_empty())
}
