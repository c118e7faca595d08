//! Graphs of words spelled through a lexicon.

/// Why words cannot be spelled, or a lang directory made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WordsError {}
