//! A batch of T × U grids, in k2's layout.

use crate::ScoreError;

/// The first symbol and frame of an utterance's grid, and then its last: the corners of its paths.
pub type Boundary = [i64; 4];

/// The sizes of a batch. It is `Grids` of grids.cuh.
///
/// A node is a number of symbols and a number of frames. A blank arc takes a frame. A token arc takes
/// a symbol and, unless the topology is regular, a frame too.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grids {
    pub(in crate::score) utterances: usize,
    pub(in crate::score) symbols: usize,
    pub(in crate::score) frames: usize,
    /// 1 if the topology is regular, and otherwise 0.
    pub(in crate::score) skew: usize,
}

/// A value for each arc: k2's `px` and `py`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arcs<T> {
    /// Utterances × symbols × (frames + skew).
    pub tokens: T,
    /// Utterances × (symbols + 1) × frames.
    pub blanks: T,
}

impl Grids {
    /// `symbols` and `frames` include padding.
    pub fn new(utterances: usize, symbols: usize, frames: usize, is_regular: bool) -> Self {
        Self { utterances, symbols, frames, skew: is_regular.into() }
    }

    /// # Errors
    /// Names the first utterance whose boundary is reversed or outside its grid.
    pub fn check(self, boundaries: &[Boundary]) -> Result<(), ScoreError> {
        let Self { utterances, symbols, frames, .. } = self;
        if boundaries.len() != utterances {
            return Err(ScoreError::Count {
                what: "boundaries",
                found: boundaries.len(),
                utterances,
            });
        }
        let is_bad = |&[s_begin, t_begin, s_end, t_end]: &Boundary| {
            ![0, s_begin, s_end, symbols as i64].is_sorted()
                || ![0, t_begin, t_end, frames as i64].is_sorted()
        };
        boundaries.iter().position(is_bad).map_or(Ok(()), |utterance| {
            Err(ScoreError::BadBoundary {
                utterance,
                boundary: boundaries[utterance],
                symbols,
                frames,
            })
        })
    }

    /// The numbers of arcs of one utterance.
    pub(in crate::score) fn arcs(self) -> Arcs<usize> {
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
