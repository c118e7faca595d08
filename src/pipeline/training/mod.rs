//! Batches for training, and checks of a corpus before it.
