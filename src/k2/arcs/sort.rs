//! `k2.arc_sort`.

use std::ops::Range;

use super::Row;
use super::graphs::{Batch, Table, damaged, decode_label, encode_label, label_of};
use crate::Result;
use crate::fsa::zeros;
use crate::threads::check_interrupt;

/// Fewer rows are not worth sharing between threads.
const ROWS_PER_TASK: usize = 1 << 16;

impl Batch<'_> {
    /// Sorts each state's rows by label, with -1 last, and then by destination. Gives the old position of
    /// each. It works on the rows themselves, since converting them would take longer than the sort.
    ///
    /// # Errors
    /// As for [`to_fsas`](Self::to_fsas).
    pub fn arc_sort(&self) -> Result<(Table, Vec<i32>)> {
        let ends = self.arc_splits.first().copied().zip(self.arc_splits.last().copied());
        if ends != Some((0, self.rows.len() as i32)) || !self.arc_splits.is_sorted() {
            return Err(damaged().into());
        }
        let (mut rows, mut arc_map) = (zeros(self.rows.len())?, zeros(self.rows.len())?);
        for splits in self.graphs() {
            let splits = splits?;
            let (states, own) = (splits.len() - 1, rows_between(splits));
            let piece = Piece { splits, first_state: 0, states };
            piece.sort(self.rows, &mut rows[own.clone()], &mut arc_map[own])?;
        }
        let (state_splits, arc_splits) = (self.state_splits.into(), self.arc_splits.into());
        Ok((Table { state_splits, arc_splits, rows }, arc_map))
    }
}

fn rows_between(splits: &[i32]) -> Range<usize> {
    splits[0] as usize..splits[splits.len() - 1] as usize
}

/// A run of the states of one graph.
#[derive(Clone, Copy)]
struct Piece<'a> {
    /// Their first rows, and then the end of the last.
    splits: &'a [i32],
    first_state: i32,
    /// Of the whole graph.
    states: usize,
}

impl Piece<'_> {
    fn sort(self, unsorted: &[Row], rows: &mut [Row], arc_map: &mut [i32]) -> Result<()> {
        if rows.len() > ROWS_PER_TASK && self.splits.len() > 2 {
            let middle = self.splits.len() / 2;
            let left = Self { splits: &self.splits[..=middle], ..self };
            let first_state = self.first_state + middle as i32;
            let right = Self { splits: &self.splits[middle..], first_state, ..self };
            let count = rows_between(left.splits).len();
            let (rows, arc_map) = (rows.split_at_mut(count), arc_map.split_at_mut(count));
            let (left, right) = rayon::join(
                || left.sort(unsorted, rows.0, arc_map.0),
                || right.sort(unsorted, rows.1, arc_map.1),
            );
            return left.and(right);
        }
        check_interrupt();
        let (mut slots, mut keys) = (rows.iter_mut().zip(arc_map), Vec::new());
        for (source, &[first, end]) in (self.first_state..).zip(self.splits.array_windows()) {
            keys.clear();
            for (position, row) in (first..).zip(&unsorted[first as usize..end as usize]) {
                let label = label_of(row, position as usize, self.states)?;
                keys.push((encode_label(label).wrapping_add(1), row[1], position, row[3]));
            }
            keys.sort_unstable();
            for (&(key, next, position, score), (row, origin)) in keys.iter().zip(&mut slots) {
                (*row, *origin) =
                    ([source, next, decode_label(key.wrapping_sub(1)), score], position);
            }
        }
        Ok(())
    }
}
