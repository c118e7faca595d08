//! The types in which the CPU kernels read and write a caller's tensor.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::float::Float;

/// A number that is computed with as an `F`. Rows of 16-bit values pass through a scratch buffer, so
/// no wide copy of a tensor is made.
pub(crate) trait Stored<F>: Copy + Default + Send + Sync {
    fn widen<'a>(row: &'a [Self], scratch: &'a mut Vec<F>) -> &'a [F];

    /// `write` must set every element.
    fn write_with(row: &mut [Self], scratch: &mut Vec<F>, write: impl FnOnce(&mut [F]));
}

impl<F: Float> Stored<F> for F {
    fn widen<'a>(row: &'a [F], _: &'a mut Vec<F>) -> &'a [F] {
        row
    }

    fn write_with(row: &mut [F], _: &mut Vec<F>, write: impl FnOnce(&mut [F])) {
        write(row);
    }
}

macro_rules! stored_as_half {
    ($half:ty) => {
        impl Stored<f32> for $half {
            fn widen<'a>(row: &'a [Self], scratch: &'a mut Vec<f32>) -> &'a [f32] {
                scratch.resize(row.len(), 0.0);
                row.convert_to_f32_slice(scratch);
                scratch
            }

            fn write_with(
                row: &mut [Self],
                scratch: &mut Vec<f32>,
                write: impl FnOnce(&mut [f32]),
            ) {
                scratch.resize(row.len(), 0.0);
                write(scratch);
                row.convert_from_f32_slice(scratch);
            }
        }
    };
}
stored_as_half!(f16);
stored_as_half!(bf16);
