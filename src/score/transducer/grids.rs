//! A batch of T × U grids, in k2's layout.

use crate::score::queue::{input, output};
use crate::score::score_type::Constant;

/// k2's `rnnt_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum RnntType {
    /// A frame may have any number of tokens, and then a blank
    Regular,
    /// A frame has one token or one blank
    Modified,
    /// A frame has a blank, and may have one token before it
    Constrained,
}

/// The sizes and the topology of a batch. It is `Grids` of grids.cuh.
///
/// A node is a number of symbols and a number of frames. A blank arc takes a frame. A token arc takes
/// a symbol and, unless the topology is regular, a frame too.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grids {
    pub(super) utterances: usize,
    pub(super) symbols: usize,
    pub(super) frames: usize,
    /// 1 if the topology is regular, and otherwise 0.
    pub(super) skew: usize,
    /// With 1, a token arc also has the score of the blank that follows it at the same frame.
    pub(super) is_constrained: usize,
    /// A token arc gains this for each frame by which it is before the middle of its utterance.
    pub(super) delay_penalty: Constant,
}

/// A value for each arc: k2's `px` and `py`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Arcs<T> {
    /// Utterances × symbols × (frames + skew).
    pub tokens: T,
    /// Utterances × (symbols + 1) × frames.
    pub blanks: T,
}

impl Grids {
    /// `symbols` and `frames` include padding.
    pub fn new(
        [utterances, symbols, frames]: [usize; 3],
        rnnt_type: RnntType,
        delay_penalty: f64,
    ) -> Self {
        Self {
            utterances,
            symbols,
            frames,
            skew: (rnnt_type == RnntType::Regular).into(),
            is_constrained: (rnnt_type == RnntType::Constrained).into(),
            delay_penalty: delay_penalty.max(0.0).into(),
        }
    }

    /// The numbers of utterances, symbols and frames.
    pub fn sizes(self) -> [usize; 3] {
        [self.utterances, self.symbols, self.frames]
    }

    /// The nodes of the batch that an arc may leave.
    pub(super) fn nodes(self) -> usize {
        self.utterances * (self.symbols + 1) * (self.frames + self.skew)
    }

    /// The fewest nodes for each frame that let an utterance fit its symbols into its frames.
    pub(super) fn least_width(self, symbols: usize, frames: usize) -> usize {
        1 + self.skew * symbols.div_ceil(frames.max(1)).max(1).min(self.symbols)
    }

    /// The arcs of the batch at these addresses on the host.
    pub(super) unsafe fn inputs<'a, F>(self, at: Arcs<u64>) -> Arcs<&'a [F]> {
        let (Arcs { tokens, blanks }, all) = (self.arcs(), self.utterances);
        // SAFETY: as for `input`.
        unsafe {
            Arcs { tokens: input(at.tokens, all * tokens), blanks: input(at.blanks, all * blanks) }
        }
    }

    pub(super) unsafe fn outputs<'a, F>(self, at: Arcs<u64>) -> Arcs<&'a mut [F]> {
        let (Arcs { tokens, blanks }, all) = (self.arcs(), self.utterances);
        // SAFETY: as for `output`.
        unsafe {
            Arcs {
                tokens: output(at.tokens, all * tokens),
                blanks: output(at.blanks, all * blanks),
            }
        }
    }

    /// The numbers of arcs of one utterance.
    pub(super) fn arcs(self) -> Arcs<usize> {
        Arcs {
            tokens: self.symbols * (self.frames + self.skew),
            blanks: (self.symbols + 1) * self.frames,
        }
    }

    /// The position, within its utterance, of the token arc that leaves a node.
    #[inline]
    pub(super) fn token_arc(self, symbol: usize, frame: usize) -> usize {
        symbol * (self.frames + self.skew) + frame
    }

    #[inline]
    pub(super) fn blank_arc(self, symbol: usize, frame: usize) -> usize {
        symbol * self.frames + frame
    }

    pub(super) fn filled<F: Copy>(self, value: F) -> Arcs<Vec<F>> {
        let Arcs { tokens, blanks } = self.arcs();
        Arcs {
            tokens: vec![value; self.utterances * tokens],
            blanks: vec![value; self.utterances * blanks],
        }
    }

    pub(super) fn utterance<F>(self, all: Arcs<&[F]>, utterance: usize) -> Arcs<&[F]> {
        let Arcs { tokens, blanks } = self.arcs();
        Arcs {
            tokens: &all.tokens[utterance * tokens..][..tokens],
            blanks: &all.blanks[utterance * blanks..][..blanks],
        }
    }

    /// The arcs of each utterance, of which there may be none.
    pub(super) fn split<F>(self, mut all: Arcs<&mut [F]>) -> impl Iterator<Item = Arcs<&mut [F]>> {
        let Arcs { tokens, blanks } = self.arcs();
        (0..self.utterances).map_while(move |_| {
            Some(Arcs {
                tokens: all.tokens.split_off_mut(..tokens)?,
                blanks: all.blanks.split_off_mut(..blanks)?,
            })
        })
    }
}

impl<F> Arcs<Vec<F>> {
    pub(super) fn as_ref(&self) -> Arcs<&[F]> {
        Arcs { tokens: &self.tokens, blanks: &self.blanks }
    }

    pub(super) fn as_mut(&mut self) -> Arcs<&mut [F]> {
        Arcs { tokens: &mut self.tokens, blanks: &mut self.blanks }
    }
}
