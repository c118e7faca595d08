//! Checks and copies the caller's integers.

use crate::score::transducer::batch::{Boundary, fault};
use crate::score::transducer::grids::Grids;

/// A `CheckJob`, with its tensors as functions of their indices.
pub(crate) struct Given<R> {
    pub(crate) corners: [Option<R>; 4],
    pub(crate) symbols: Option<R>,
    pub(crate) ranges: Option<R>,
    pub(crate) grids: Grids,
    pub(crate) width: usize,
    pub(crate) classes: usize,
    pub(crate) forbidden_symbol: i64,
    pub(crate) keeps_whole_grids: bool,
}

impl<R: Fn([usize; 3]) -> i64> Given<R> {
    pub(crate) fn check(
        &self,
        boundaries: &mut [Boundary],
        symbols: &mut [u32],
        starts: &mut [u32],
    ) {
        let grids = self.grids;
        for (utterance, boundary) in boundaries.iter_mut().enumerate() {
            let symbols = &mut symbols[utterance * grids.symbols..][..grids.symbols];
            let starts = &mut starts[utterance * grids.frames..][..grids.frames];
            *boundary = self.check_one(utterance, symbols, starts);
        }
    }

    fn check_one(&self, utterance: usize, symbols: &mut [u32], starts: &mut [u32]) -> Boundary {
        let read = |tensor: &Option<R>, at, default| {
            tensor.as_ref().map_or(default, |tensor| tensor([utterance, at, 0]))
        };
        let (whole, classes) =
            ([0, 0, symbols.len() as i64, starts.len() as i64], self.classes as i64);
        let given: [i64; 4] = std::array::from_fn(|at| read(&self.corners[at], 0, whole[at]));
        let fits =
            [0, 1].iter().all(|&at| [0, given[at], given[at + 2], whole[at + 2]].is_sorted());
        // The least is reported, with its position.
        let mut faults = Vec::from_iter((!fits).then_some((fault::BAD_BOUNDARY, 0)));

        for (at, out) in symbols.iter_mut().enumerate() {
            let symbol = read(&self.symbols, at, 0);
            let is_bad = !(0..classes).contains(&symbol) || symbol == self.forbidden_symbol;
            if is_bad && (given[0]..given[2]).contains(&(at as i64)) {
                faults.push((fault::BAD_SYMBOL, at));
            }
            *out = symbol.min(classes - 1).max(0) as u32;
        }
        for (frame, out) in starts.iter_mut().enumerate() {
            let start = read(&self.ranges, frame, 0);
            *out = start as u32;
            let Some(ranges) = &self.ranges else { continue };
            faults.extend((0..self.width).filter_map(|at| match ranges([utterance, frame, at]) {
                node if !(0..=whole[2]).contains(&node) => Some((fault::RANGE_OUTSIDE, frame)),
                node => (node - at as i64 != start).then_some((fault::RANGE_WITH_GAP, frame)),
            }));
        }

        let Some((fault, at)) = faults.into_iter().min() else {
            let [first_symbol, first_frame, last_symbol, last_frame] =
                if self.keeps_whole_grids { whole } else { given }.map(|at| at as u32);
            return Boundary {
                first_symbol,
                first_frame,
                last_symbol,
                last_frame,
                fault: 0,
                frame: 0,
                given,
            };
        };
        let given =
            if fault == fault::BAD_SYMBOL { [read(&self.symbols, at, 0); 4] } else { given };
        Boundary { fault, frame: at as u32, given, ..Boundary::default() }
    }
}
