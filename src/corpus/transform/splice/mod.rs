//! Each frame with its neighbours.

mod cuda;

pub use cuda::GpuMatrix;

use crate::corpus::{CorpusError, Matrix, Real};
use crate::{Device, Result};

/// A spliced frame beyond this is a mistyped context, and would exhaust memory.
const MAX_COLS: usize = 1 << 20;

/// NERV's `expand_frm`, `rearrange_frm` and trimming, and CNTK's context window, in one pass.
///
/// ```
/// use ctcgraph::corpus::{Matrix, Splice};
///
/// let frames = Matrix::new(2, 2, vec![1.0_f32, 2.0, 3.0, 4.0])?;
/// let splice = Splice::default().expand(1, 1);
/// assert_eq!(splice.apply(&frames)?.row(0), [1.0, 2.0, 1.0, 2.0, 3.0, 4.0]);
/// assert_eq!(splice.rearrange(true).apply(&frames)?.row(0), [1.0, 1.0, 3.0, 2.0, 2.0, 4.0]);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Splice {
    left: usize,
    right: usize,
    rearrange: bool,
    trim: usize,
}

impl Splice {
    /// Gives each row so many frames before and after its own, oldest first. The edges repeat.
    pub fn expand(self, left: usize, right: usize) -> Self {
        Self { left, right, ..self }
    }

    /// Orders a row by column instead, so that the course of each value lies together.
    pub fn rearrange(self, rearrange: bool) -> Self {
        Self { rearrange, ..self }
    }

    /// Drops so many rows from each end of the result.
    pub fn trim(self, trim: usize) -> Self {
        Self { trim, ..self }
    }

    /// The rows and columns that a matrix of this size gives.
    pub fn output_shape(&self, rows: usize, cols: usize) -> Result<(usize, usize)> {
        let (window, trim) = (self.window(), self.trim);
        if window > 1 && window.saturating_mul(cols.max(1)) > MAX_COLS {
            return Err(CorpusError::WideContext { window, cols }.into());
        }
        let kept = rows.checked_sub(trim.saturating_mul(2));
        Ok((kept.ok_or(CorpusError::OverTrimmed { trim, rows })?, window * cols))
    }

    /// Splices on the CPU.
    pub fn apply<T: Real>(&self, matrix: &Matrix<T>) -> Result<Matrix<T>> {
        let (rows, cols) = self.output_shape(matrix.rows(), matrix.cols())?;
        Ok(self.rows_of(matrix, self.trim..self.trim + rows, cols))
    }

    /// Splices on `device`, and gives the result on the host.
    pub fn apply_on<T: Real>(&self, matrix: Matrix<T>, device: Device) -> Result<Matrix<T>> {
        match device {
            Device::Cpu if self.window() == 1 && self.trim == 0 => Ok(matrix),
            Device::Cpu => self.apply(&matrix),
            Device::Cuda(ordinal) => self.apply_on_gpu(&matrix, ordinal)?.download(),
        }
    }

    /// The spliced rows, of `cols` columns, whose own frames are `rows`.
    pub(crate) fn rows_of<T: Real>(
        &self,
        matrix: &Matrix<T>,
        rows: std::ops::Range<usize>,
        cols: usize,
    ) -> Matrix<T> {
        let mut data = Vec::with_capacity(rows.len() * cols);
        let mut window = Vec::with_capacity(self.window());
        for row in rows.clone() {
            let offsets = -(self.left as isize)..=self.right as isize;
            window.clear();
            window.extend(offsets.map(|offset| matrix.row_near(row, offset)));
            if self.rearrange {
                (0..matrix.cols())
                    .for_each(|col| data.extend(window.iter().map(|frame| frame[col])));
            } else {
                window.iter().for_each(|frame| data.extend_from_slice(frame));
            }
        }
        Matrix::from_parts(rows.len(), cols, data)
    }

    /// The rows that trimming leaves, if any.
    pub(crate) fn rows_after(&self, rows: usize) -> usize {
        rows.saturating_sub(self.trim.saturating_mul(2))
    }

    fn window(&self) -> usize {
        self.left.saturating_add(self.right).saturating_add(1)
    }
}
