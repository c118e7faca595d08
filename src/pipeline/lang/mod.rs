//! Lang directories.
