//! The best words of each row of scores.
