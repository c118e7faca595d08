//! Decoding graphs as files, and decoding a corpus.
