//! A dense matrix in memory.

use std::fmt::{Debug, Display};
use std::ops::Range;

use crate::Result;
use crate::corpus::CorpusError;

/// `f32` or `f64`.
pub trait Real:
    sealed::Real
    + Copy
    + Default
    + Debug
    + Display
    + PartialOrd
    + Into<f64>
    + serde::Serialize
    + Send
    + Sync
    + 'static
{
}

impl Real for f32 {}
impl Real for f64 {}

#[allow(unreachable_pub, reason = "a supertrait must be public")]
mod sealed {
    pub trait Real: Sized + crate::cuda::DeviceRepr {
        fn from_f64(value: f64) -> Self;
        fn from_f32s(values: Vec<f32>) -> Vec<Self>;
        fn from_f64s(values: Vec<f64>) -> Vec<Self>;
        fn little_endian(self) -> impl IntoIterator<Item = u8>;
    }

    impl Real for f32 {
        fn from_f64(value: f64) -> Self {
            value as f32
        }
        fn from_f32s(values: Vec<f32>) -> Vec<Self> {
            values
        }
        fn from_f64s(values: Vec<f64>) -> Vec<Self> {
            values.into_iter().map(Self::from_f64).collect()
        }
        fn little_endian(self) -> impl IntoIterator<Item = u8> {
            self.to_le_bytes()
        }
    }

    impl Real for f64 {
        fn from_f64(value: f64) -> Self {
            value
        }
        fn from_f32s(values: Vec<f32>) -> Vec<Self> {
            values.into_iter().map(f64::from).collect()
        }
        fn from_f64s(values: Vec<f64>) -> Vec<Self> {
            values
        }
        fn little_endian(self) -> impl IntoIterator<Item = u8> {
            self.to_le_bytes()
        }
    }
}

/// Features or scores: a row for each frame, in row-major order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix<T> {
    rows: usize,
    cols: usize,
    data: Vec<T>,
}

impl<T: Real> Matrix<T> {
    /// Makes a matrix from row-major `data`.
    ///
    /// # Errors
    /// Fails unless `data` has `rows * cols` values.
    pub fn new(rows: usize, cols: usize, data: Vec<T>) -> Result<Self> {
        if rows.checked_mul(cols) != Some(data.len()) {
            return Err(CorpusError::MatrixSize { rows, cols, values: data.len() }.into());
        }
        Ok(Self { rows, cols, data })
    }

    pub(crate) fn from_parts(rows: usize, cols: usize, data: Vec<T>) -> Self {
        debug_assert_eq!(rows * cols, data.len());
        Self { rows, cols, data }
    }

    /// The number of frames.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values in a frame.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// All values.
    pub fn data(&self) -> &[T] {
        &self.data
    }

    /// All values, without a copy.
    #[doc(hidden)]
    pub fn into_data(self) -> Vec<T> {
        self.data
    }

    /// One frame. Panics if `index` is out of range.
    pub fn row(&self, index: usize) -> &[T] {
        &self.data[index * self.cols..][..self.cols]
    }

    /// The frames, in order.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.rows).map(|index| self.row(index))
    }

    /// The row that is `offset` from `index`, or the nearest that exists.
    pub(crate) fn row_near(&self, index: usize, offset: isize) -> &[T] {
        self.row(index.saturating_add_signed(offset).min(self.rows - 1))
    }

    /// A copy of a rectangle.
    pub(crate) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let data = rows.clone().flat_map(|row| &self.row(row)[cols.clone()]).copied().collect();
        Self::from_parts(rows.len(), cols.len(), data)
    }

    /// Adds copies of the first and the last row, if there are any rows.
    pub(crate) fn padded(self, before: usize, after: usize) -> Self {
        if before + after == 0 || self.rows == 0 {
            return self;
        }
        let rows = before + self.rows + after;
        let data = (0..rows).flat_map(|row| self.row_near(row, -(before as isize)));
        Self::from_parts(rows, self.cols, data.copied().collect())
    }

    pub(crate) fn little_endian_bytes(&self) -> Vec<u8> {
        self.data.iter().flat_map(|value| value.little_endian()).collect()
    }
}

/// Converts column-major values to row-major order.
pub(super) fn by_rows<T: Copy>(by_columns: &[T], rows: usize, cols: usize) -> Vec<T> {
    (0..by_columns.len()).map(|at| by_columns[at % cols * rows + at / cols]).collect()
}
