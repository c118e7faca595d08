//! Lists of lists in one array.

use std::cmp::Ordering;
use std::hash::Hash;
use std::ops::{Index, Range};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::arrays::check_len;
use super::{FsaError, reserve, zeros};
use crate::Result;
use crate::threads::check_interrupt_at;

/// Fewer rows are not worth sharing between threads.
const ROWS_PER_TASK: usize = 1 << 16;

/// Rows of different lengths, whose values are stored in one array: the compressed sparse row
/// layout.
///
/// At most 2³¹-1 rows and as many values fit. A `Ragged<()>` is a shape alone.
///
/// ```
/// let mut words = ctcgraph::Ragged::default();
/// words.push([4, 7])?;
/// words.push([])?;
/// assert_eq!((&words[0], words.starts()), (&[4, 7][..], &[0, 2, 2][..]));
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ragged<T> {
    starts: Vec<u32>,
    values: Vec<T>,
}

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl<T> Ragged<T> {
    /// Takes the position at which each row starts, followed by the number of values.
    ///
    /// # Errors
    /// If `starts` do not rise from 0 to the number of values, or there are too many values.
    #[doc(hidden)]
    pub fn from_parts(starts: Vec<u32>, values: Vec<T>) -> Result<Self> {
        let len = check_len("values", values.len() as u64)?;
        if starts.first() != Some(&0) || starts.last() != Some(&(len as u32)) || !starts.is_sorted()
        {
            return Err(FsaError::BadRowStarts { values: len }.into());
        }
        Ok(Self { starts, values })
    }

    pub(crate) fn from_valid_parts(starts: Vec<u32>, values: Vec<T>) -> Self {
        Self { starts, values }
    }

    pub(crate) fn with_capacity(rows: usize, values: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, values: Vec::with_capacity(values) }
    }

    /// As `with_capacity`, for large arrays: in huge pages, or an error if there is no memory.
    pub(crate) fn reserved(rows: usize, values: usize) -> Result<Self> {
        let mut starts = reserve(rows + 1)?;
        starts.push(0);
        Ok(Self { starts, values: reserve(values)? })
    }

    /// The [`starts`](Self::starts) and the [`values`](Self::values).
    #[doc(hidden)]
    pub fn into_parts(self) -> (Vec<u32>, Vec<T>) {
        (self.starts, self.values)
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position at which each row starts, followed by the number of values: k2's `row_splits`.
    #[inline]
    #[doc(hidden)]
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    /// The values of all rows, in order.
    #[inline]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.len()).map(|row| &self[row])
    }

    /// The row of each value.
    #[doc(hidden)]
    pub fn row_ids(&self) -> Vec<u32> {
        let mut ids = vec![0; self.values.len()];
        (0..self.len()).for_each(|row| ids[self.positions(row)].fill(row as u32));
        ids
    }

    #[inline]
    pub(crate) fn positions(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    #[inline]
    pub(crate) fn row(&self, row: u32) -> &[T] {
        &self[row as usize]
    }

    /// Adds a row.
    ///
    /// # Errors
    /// If there would be too many rows or values.
    #[inline]
    #[doc(hidden)]
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) -> Result<()> {
        self.values.extend(row);
        self.end_row().inspect_err(|_| self.values.truncate(self.starts[self.len()] as usize))
    }

    /// Adds a value to the row that [`end_row`](Self::end_row) will close.
    #[inline]
    pub(crate) fn push_value(&mut self, value: T) {
        self.values.push(value);
    }

    #[inline]
    pub(crate) fn end_row(&mut self) -> Result<()> {
        check_interrupt_at(self.starts.len());
        check_len("states", self.starts.len() as u64)?;
        self.starts.push(check_len("arcs", self.values.len() as u64)? as u32);
        Ok(())
    }

    /// Inserts the rows of `front` at the start, reusing this array's memory.
    pub(crate) fn prepend(&mut self, front: Self) -> Result<()> {
        let moved_by = front.values.len() as u32;
        check_len("arcs", (front.values.len() + self.values.len()) as u64)?;
        self.starts.iter_mut().for_each(|start| *start += moved_by);
        self.starts.splice(..1, front.starts);
        self.values.splice(..0, front.values);
        Ok(())
    }

    /// The positions of each row's values, in the order that `compare` gives them. Ties keep their
    /// order.
    #[doc(hidden)]
    pub fn argsort_by(&self, compare: impl Fn(&T, &T) -> Ordering) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.values.len() as u32).collect();
        for row in 0..self.len() {
            check_interrupt_at(row);
            let value = |position: u32| &self.values[position as usize];
            order[self.positions(row)].sort_by(|&a, &b| compare(value(a), value(b)));
        }
        order
    }

    /// For each row, the position of the last of its largest values, unless all are below `floor`.
    #[doc(hidden)]
    pub fn argmax(&self, floor: &T) -> Vec<Option<u32>>
    where
        T: PartialOrd,
    {
        let better = |best: Option<u32>, position: usize| {
            let to_beat = best.map_or(floor, |best| &self.values[best as usize]);
            if self.values[position] >= *to_beat { Some(position as u32) } else { best }
        };
        (0..self.len()).map(|row| self.positions(row).fold(None, better)).collect()
    }

    /// The first of each set of equal rows among `rows`, with the size of that set.
    ///
    /// # Panics
    /// If there are no such rows.
    #[doc(hidden)]
    pub fn distinct_rows(&self, rows: Range<usize>) -> Vec<(u32, u32)>
    where
        T: Eq + Hash,
    {
        let mut found = IndexMap::with_hasher(RandomState::default());
        for row in rows {
            check_interrupt_at(row);
            found.entry(&self[row]).or_insert((row as u32, 0)).1 += 1;
        }
        found.into_values().collect()
    }
}

impl Ragged<u32> {
    /// The positions of the values in each of `rows`, among rows with these `starts`. An index past
    /// the last row gives an empty row. The other starts are not read, since a lattice takes few of
    /// its graph's.
    ///
    /// # Errors
    /// If one of those rows ends before it starts or after the last, or there would be too many
    /// rows or values.
    #[doc(hidden)]
    pub fn positions_of(starts: &[u32], rows: &[u32]) -> Result<Self> {
        let range = |&row: &u32| match starts.get(row as usize..) {
            Some(&[start, end, ..]) => start..end,
            _ => 0..0,
        };
        let len = check_len("values", starts.last().map_or(0, |&len| len.into()))?;
        let count = |(rows, lengths): (&[u32], &mut [u32])| {
            let mut is_valid = true;
            for (Range { start, end }, length) in rows.iter().map(range).zip(lengths) {
                is_valid &= (start <= end) & (end as usize <= len);
                *length = end.wrapping_sub(start);
            }
            is_valid
        };
        let mut taken = zeros(check_len("rows", rows.len() as u64)? + 1)?;
        let is_valid = match rows.len() {
            ..=ROWS_PER_TASK => count((rows, &mut taken[1..])),
            _ => rows
                .par_chunks(ROWS_PER_TASK)
                .zip(taken[1..].par_chunks_mut(ROWS_PER_TASK))
                .all(count),
        };
        if !is_valid {
            return Err(FsaError::BadRowStarts { values: len }.into());
        }
        let mut total = 0;
        for end in &mut taken {
            total += u64::from(*end);
            *end = total as u32;
        }
        let mut values = reserve(check_len("values", total)?)?;
        // In a decoding graph most rows are empty, and their starts need not be read again.
        let filled = rows.iter().zip(taken.windows(2)).filter(|(_, ends)| ends[0] < ends[1]);
        filled.for_each(|(row, _)| values.extend(range(row)));
        Ok(Self { starts: taken, values })
    }
}

impl<T: Copy> Ragged<T> {
    /// Groups values into `rows` rows with a counting sort. Each row keeps the order in which its
    /// values came. There must be fewer than 2³² values.
    pub(crate) fn grouped(rows: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0_u32; rows + 2];
        for (count, (row, _)) in pairs.clone().enumerate() {
            check_interrupt_at(count);
            starts[row as usize + 2] += 1;
        }
        (2..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let count = starts[rows + 1] as usize;
        let mut values = pairs.clone().next().map_or_else(Vec::new, |(_, any)| vec![any; count]);
        // Each row's cursor ends up as the start of the next.
        pairs.for_each(|(row, value)| {
            let cursor = &mut starts[row as usize + 1];
            values[*cursor as usize] = value;
            *cursor += 1;
        });
        starts.pop();
        Self { starts, values }
    }

    /// The given rows, in that order.
    pub(crate) fn select(&self, rows: &[u32]) -> Result<Self> {
        let mut selected = Self::with_capacity(rows.len(), 0);
        rows.iter().try_for_each(|&row| selected.push(self.row(row).iter().copied()))?;
        Ok(selected)
    }
}

impl<T> Index<usize> for Ragged<T> {
    type Output = [T];

    #[inline]
    fn index(&self, row: usize) -> &[T] {
        &self.values[self.positions(row)]
    }
}
