//! NumPy's `.npy` files of floats.
//!
//! The header has a limit of 64 KiB, which npyz cannot keep: it first allocates whatever a file claims.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::LazyLock;

use byteorder::{BigEndian, ByteOrder, LittleEndian, ReadBytesExt};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use regex::Regex;

use super::file::Fault;
use super::matrix::by_rows;
use super::{Matrix, Real, Shape};
use crate::{Result, TextError};

pub(super) const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// NumPy itself reads no more than 10,000.
const MAX_HEADER_BYTES: u64 = 1 << 16;

pub(super) struct Header {
    pub(super) shape: Shape,
    value_bytes: usize,
    big_endian: bool,
    by_columns: bool,
}

impl Header {
    pub(super) fn of_file(file: &File) -> Result<Self, Fault> {
        Self::read(file, file.metadata()?.len())
    }

    /// Reads a header, checks it against the file size `found`, and leaves `file` at the data.
    pub(super) fn read(mut file: impl Read, found: u64) -> Result<Self, Fault> {
        let mut start = [0; 8];
        file.read_exact(&mut start)?;
        let (width, length) = match start.strip_prefix(MAGIC) {
            Some([1, _]) => (2, file.read_u16::<LittleEndian>()?.into()),
            Some([2 | 3, _]) => (4, u64::from(file.read_u32::<LittleEndian>()?)),
            _ => return Err(Fault::Damaged("this is not a .npy file".into())),
        };
        let values_start = start.len() as u64 + width + length;
        if values_start > found {
            return Err(Fault::WrongSize { expected: values_start, found });
        }
        if length > MAX_HEADER_BYTES {
            let cause = TextError::beyond("the header", MAX_HEADER_BYTES as usize, "bytes");
            return Err(Fault::Damaged(cause.to_string()));
        }
        let mut text = vec![0; length as usize];
        file.read_exact(&mut text)?;
        let header = Self::parse(&String::from_utf8_lossy(&text)).map_err(Fault::Damaged)?;
        let values = (header.shape.frames as u64).saturating_mul(header.shape.dim as u64);
        match values.saturating_mul(header.value_bytes as u64).saturating_add(values_start) {
            expected if expected == found => Ok(header),
            expected => Err(Fault::WrongSize { expected, found }),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(\w+)['"]\s*:\s*(\([^)]*\)|[^,}]*)"#).expect("a valid expression")
        });
        let fields: Vec<_> = FIELD.captures_iter(text).map(|field| field.extract().1).collect();
        let field = |name| {
            let found = fields.iter().find(|[key, _]| *key == name);
            let [_, value] = found.ok_or_else(|| format!("the header has no {name}"))?;
            Ok::<_, String>(value.trim().trim_matches(['\'', '"']))
        };
        let (dtype, shape) = (field("descr")?, field("shape")?);
        let &[order @ (b'<' | b'>'), b'f', width @ (b'2' | b'4' | b'8')] = dtype.as_bytes() else {
            return Err(format!("the type is {dtype:?}, not float16, float32 or float64"));
        };
        let lengths = shape.split(['(', ',', ')', ' ', 'L']).filter(|part| !part.is_empty());
        let lengths: Option<Vec<usize>> = lengths.map(|part| part.parse().ok()).collect();
        // A batch of one is what a model returns for an utterance.
        let (frames, dim) = match lengths.as_deref() {
            Some(&([0, dim] | [1, 0, dim])) if dim <= Shape::MAX_EMPTY_DIM => (0, dim),
            Some(&([frames, dim] | [1, frames, dim])) if frames > 0 && dim > 0 => (frames, dim),
            _ => return Err(format!("the shape is {shape:?}, not (frames, columns)")),
        };
        Ok(Self {
            shape: Shape::plain(frames, dim),
            value_bytes: (width - b'0').into(),
            big_endian: order == b'>',
            by_columns: field("fortran_order")? == "True",
        })
    }

    pub(super) fn read_matrix<T: Real>(&self, file: impl Read) -> Result<Matrix<T>, Fault> {
        let Shape { frames, dim, .. } = self.shape;
        let values = match self.big_endian {
            true => read_floats::<T, BigEndian>(file, frames * dim, self.value_bytes),
            false => read_floats::<T, LittleEndian>(file, frames * dim, self.value_bytes),
        }?;
        let values = if self.by_columns { by_rows(&values, frames, dim) } else { values };
        Ok(Matrix::from_parts(frames, dim, values))
    }
}

/// Reads `count` floats of 2, 4 or 8 bytes.
pub(super) fn read_floats<T: Real, Order: ByteOrder>(
    mut file: impl Read,
    count: usize,
    value_bytes: usize,
) -> Result<Vec<T>, Fault> {
    Ok(match value_bytes {
        2 => {
            let mut values = vec![0_u16; count];
            file.read_u16_into::<Order>(&mut values)?;
            T::from_f32s(values.reinterpret_cast::<half::f16>().to_f32_vec())
        }
        4 => {
            let mut values = vec![0.0; count];
            file.read_f32_into::<Order>(&mut values)?;
            T::from_f32s(values)
        }
        _ => {
            let mut values = vec![0.0; count];
            file.read_f64_into::<Order>(&mut values)?;
            T::from_f64s(values)
        }
    })
}

impl<T: Real> Matrix<T> {
    /// Writes a `.npy` file, with the bytes that `numpy.save` gives.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn write_npy(&self, mut out: impl Write) -> Result<()> {
        // With the ten bytes before it, the text ends at a multiple of 64.
        const TEXT_BYTES: u16 = 118;
        let (width, rows, cols) = (size_of::<T>(), self.rows(), self.cols());
        let text = format!(
            "{{'descr': '<f{width}', 'fortran_order': False, 'shape': ({rows}, {cols}), }}"
        );
        out.write_all(&[&MAGIC[..], &[1, 0], &TEXT_BYTES.to_le_bytes()].concat())?;
        writeln!(out, "{text:0$}", usize::from(TEXT_BYTES) - 1)?;
        Ok(out.write_all(&self.little_endian_bytes())?)
    }
}
