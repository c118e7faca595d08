//! Matrices that wait in a temporary file. It has no name, so nothing is left behind.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Matrix, Real, Shape};
use crate::Result;
use crate::error::InFile;

#[derive(Clone, Debug)]
pub(crate) struct Spool(Arc<Mutex<File>>);

/// Where a matrix is. The default one is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spooled {
    place: Option<(Spool, u64)>,
    rows: usize,
    cols: usize,
}

impl Spool {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(Mutex::new(tempfile::tempfile().in_file(tempfile::env::temp_dir())?).into()))
    }

    pub(crate) fn push(&self, matrix: &Matrix<f32>) -> Result<Spooled> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytemuck::cast_slice(matrix.data())).in_file(tempfile::env::temp_dir())?;
        Ok(Spooled {
            place: Some((self.clone(), offset)),
            rows: matrix.rows(),
            cols: matrix.cols(),
        })
    }
}

impl Spooled {
    pub(super) fn shape(&self) -> Shape {
        Shape::plain(self.rows, self.cols)
    }

    pub(super) fn read<T: Real>(&self) -> io::Result<Matrix<T>> {
        let mut values = vec![0.0_f32; self.rows * self.cols];
        if let Some((Spool(file), offset)) = &self.place {
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(*offset))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        }
        Ok(Matrix::from_parts(self.rows, self.cols, T::from_f32s(values)))
    }
}
