//! The frame subsampling of a network.

use std::num::NonZeroUsize;

/// A network's output has `(frames - lost) / factor` frames, rounded down.
///
/// The two unpadded convolutions of icefall's and ESPnet's Conformers have the factor 4 and lose 3
/// frames. The default changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Subsampling {
    factor: NonZeroUsize,
    lost: usize,
}

impl Default for Subsampling {
    fn default() -> Self {
        Self::by(NonZeroUsize::MIN)
    }
}

impl Subsampling {
    /// Keeps one frame in `factor`.
    pub fn by(factor: NonZeroUsize) -> Self {
        Self { factor, lost: 0 }
    }

    /// Sets how many frames of the input are lost at its edges.
    pub fn losing(self, lost: usize) -> Self {
        Self { lost, ..self }
    }

    /// The frames that come out when `frames` go in.
    pub(crate) fn output_frames(&self, frames: usize) -> usize {
        frames.saturating_sub(self.lost) / self.factor
    }
}
