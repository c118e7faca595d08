//! Writing HTK files, byte for byte as HCopy does.

use std::io::Write;

use byteorder::{BigEndian, ByteOrder, LittleEndian, WriteBytesExt};

use super::header::{COMPRESSION_ROWS, HEADER_BYTES, MAX_PERIOD};
use super::{FULL_SCALE, checksum};
use crate::Result;
use crate::corpus::parameter_kind::ParameterKind;
use crate::corpus::{CorpusError, Matrix, Real};

/// How a matrix is stored as an HTK file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[doc(hidden)]
pub struct HtkFormat {
    kind: ParameterKind,
    period: u32,
    little_endian: bool,
}

impl HtkFormat {
    /// Big-endian frames of 10 ms. If `kind` has `_C` they are compressed, and `_K` adds a
    /// checksum.
    pub fn new(kind: ParameterKind) -> Self {
        Self { kind, period: crate::corpus::USUAL_PERIOD, little_endian: false }
    }

    /// Sets the time from one frame to the next, in units of 100 ns.
    pub fn period(self, period: u32) -> Self {
        Self { period, ..self }
    }

    /// Sets the byte order.
    pub fn little_endian(self, little_endian: bool) -> Self {
        Self { little_endian, ..self }
    }

    /// Sets or clears `_C`. Kinds that are 16-bit integers already stay as they are.
    pub fn compressed(self, compressed: bool) -> Self {
        let compressed = compressed && !self.kind.is_integral();
        Self { kind: self.kind.with(ParameterKind::COMPRESSED, compressed), ..self }
    }

    /// Sets or clears `_K`.
    pub fn checksum(self, checksum: bool) -> Self {
        Self { kind: self.kind.with(ParameterKind::CHECKSUM, checksum), ..self }
    }

    /// Writes `matrix`, rounded to `f32` or to what the kind stores.
    ///
    /// # Errors
    /// Fails if HTK's format cannot represent the matrix's size, its values or the period, or if
    /// writing to `out` fails.
    pub fn write<T: Real>(&self, matrix: &Matrix<T>, mut out: impl Write) -> Result<()> {
        let values: Vec<f32> = matrix.data().iter().map(|&value| value.into() as f32).collect();
        let matrix = Matrix::from_parts(matrix.rows(), matrix.cols(), values);
        let bytes = match self.little_endian {
            true => self.encode::<LittleEndian>(&matrix),
            false => self.encode::<BigEndian>(&matrix),
        };
        Ok(out.write_all(&bytes?)?)
    }

    fn encode<Order: ByteOrder>(&self, matrix: &Matrix<f32>) -> Result<Vec<u8>> {
        let refuse = |what| CorpusError::Unwritable { format: "an HTK file", what };
        let extra_rows = if self.kind.is_compressed() { COMPRESSION_ROWS } else { 0 };
        let rows = i32::try_from(matrix.rows() + extra_rows).map_err(|_| refuse("so many frames"));
        let row_bytes = u16::try_from(matrix.cols() * self.kind.value_bytes()).ok();
        let row_bytes = row_bytes.filter(|&bytes| bytes > 0);
        if !(1..=MAX_PERIOD).contains(&self.period) {
            return Err(refuse("a period of 0, or of more than a second").into());
        }
        let mut bytes = Vec::with_capacity(HEADER_BYTES + size_of_val(matrix.data()));
        bytes.write_i32::<Order>(rows?)?;
        bytes.write_u32::<Order>(self.period)?;
        bytes.write_u16::<Order>(row_bytes.ok_or(refuse("frames of 0 or over 65535 bytes"))?)?;
        bytes.write_u16::<Order>(self.kind.code())?;

        if self.kind.is_compressed() {
            if !matrix.data().iter().all(|value| value.is_finite()) {
                return Err(refuse("NaN or infinity in compressed frames").into());
            }
            let columns: Vec<_> = (0..matrix.cols()).map(|col| compression(matrix, col)).collect();
            columns.iter().try_for_each(|&(scale, _)| bytes.write_f32::<Order>(scale))?;
            columns.iter().try_for_each(|&(_, offset)| bytes.write_f32::<Order>(offset))?;
            for (value, (scale, offset)) in matrix.data().iter().zip(columns.iter().cycle()) {
                bytes.write_i16::<Order>((value * scale - offset).round() as i16)?;
            }
        } else if self.kind.is_integral() {
            let scale = if self.kind.base() == ParameterKind::IREFC { FULL_SCALE } else { 1.0 };
            for stored in matrix.data().iter().map(|value| (value * scale).round()) {
                if f32::from(stored as i16) != stored {
                    return Err(refuse("values beyond 16 bits in this kind").into());
                }
                bytes.write_i16::<Order>(stored as i16)?;
            }
        } else {
            matrix.data().iter().try_for_each(|&value| bytes.write_f32::<Order>(value))?;
        }
        if self.kind.has(ParameterKind::CHECKSUM) {
            let sum = checksum::<Order>(0, &bytes[HEADER_BYTES..]);
            bytes.write_u16::<Order>(sum)?;
        }
        Ok(bytes)
    }
}

/// The scale and offset that quantize a column to 16 bits, with the same rounding as HTK.
fn compression(matrix: &Matrix<f32>, col: usize) -> (f32, f32) {
    let column = matrix.iter_rows().map(|row| row[col]);
    let min = column.clone().reduce(f32::min).unwrap_or_default();
    let max = column.reduce(f32::max).unwrap_or_default();
    let per_range = |value: f32| f64::from(value) * f64::from(FULL_SCALE) / f64::from(max - min);
    match (per_range(2.0) as f32, per_range(max + min) as f32) {
        (scale, offset) if scale.is_finite() => (scale, offset),
        _ => (1.0, max),
    }
}
