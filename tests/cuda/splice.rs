//! Splicing frames.
