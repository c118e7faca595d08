//! Beam search and greedy decoding.

/// Why scores cannot be decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {}
