//! Frame splicing: stacking each frame with its neighbours.

mod cuda;

pub use cuda::GpuMatrix;

use crate::corpus::{CorpusError, Matrix, Real};
use crate::{Device, Result};

/// A wider spliced frame means a mistyped context, and would exhaust memory.
const MAX_COLS: usize = 1 << 20;

/// Frame splicing, as in Kaldi's `splice-feats`. One pass does NERV's `expand_frm`, `rearrange_frm`
/// and trimming, or applies CNTK's context window.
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
    /// Splices each frame with `left` frames before it and `right` after it, in time order. The
    /// first and last frames are repeated at the edges.
    pub fn expand(self, left: usize, right: usize) -> Self {
        Self { left, right, ..self }
    }

    /// Groups a spliced row by feature dimension, so that each dimension's trajectory is
    /// contiguous.
    pub fn rearrange(self, rearrange: bool) -> Self {
        Self { rearrange, ..self }
    }

    /// Drops this many rows from each end of the result.
    pub fn trim(self, trim: usize) -> Self {
        Self { trim, ..self }
    }

    /// The rows and columns that a matrix of this size gives.
    ///
    /// # Errors
    /// Fails if a spliced row would exceed 1,048,576 values, or more rows are trimmed than exist.
    #[doc(hidden)]
    pub fn output_shape(&self, rows: usize, cols: usize) -> Result<(usize, usize)> {
        let (window, trim) = (self.window(), self.trim);
        if window > 1 && window.saturating_mul(cols.max(1)) > MAX_COLS {
            return Err(CorpusError::WideContext { window, cols }.into());
        }
        let kept = rows.checked_sub(trim.saturating_mul(2));
        Ok((kept.ok_or(CorpusError::OverTrimmed { trim, rows })?, window * cols))
    }

    /// Splices on the CPU.
    ///
    /// # Errors
    /// Fails as [`output_shape`](Self::output_shape) does.
    pub fn apply<T: Real>(&self, matrix: &Matrix<T>) -> Result<Matrix<T>> {
        let (rows, cols) = self.output_shape(matrix.rows(), matrix.cols())?;
        Ok(self.rows_of(matrix, self.trim..self.trim + rows, cols))
    }

    /// Splices on `device`, and gives the result on the host.
    ///
    /// # Errors
    /// Fails as [`apply`](Self::apply) does or, on a GPU, as [`apply_on_gpu`](Self::apply_on_gpu)
    /// does.
    #[doc(hidden)]
    pub fn apply_on<T: Real>(&self, matrix: Matrix<T>, device: Device) -> Result<Matrix<T>> {
        match device {
            Device::Cpu if self.window() == 1 && self.trim == 0 => Ok(matrix),
            Device::Cpu => self.apply(&matrix),
            Device::Cuda(ordinal) => self.apply_on_gpu(&matrix, ordinal)?.download(),
        }
    }

    /// The spliced rows centred on the frames `rows`. `cols` is the spliced dimension.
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
