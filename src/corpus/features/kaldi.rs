//! Kaldi's matrices: binary, compressed and text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use byteorder::{LittleEndian, ReadBytesExt, WriteBytesExt};

use super::file::Fault;
use super::matrix::by_rows;
use super::npy::read_floats;
use super::{Matrix, Real, Shape};
use crate::corpus::CorpusError;
use crate::{Excerpt, Result, TextError};

const BINARY: &[u8; 2] = b"\0B";
pub(super) const MAX_KEY_BYTES: usize = 4095;
/// About an hour of 80-dimensional features at 10 ms.
const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Whether a file that begins with `start` is an archive.
pub(super) fn is_archive(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    let key = start.iter().take_while(|&&byte| byte > b' ').count();
    let matrix = start[key..].trim_ascii_start();
    key > 0 && matrix.len() < start.len() - key && matches!(matrix, [0, b'B', ..] | [b'[', ..])
}

/// A position in an archive.
pub(super) struct Archive {
    file: BufReader<File>,
    size: u64,
}

enum Stored {
    Binary { rows: usize, cols: usize, coding: Coding },
    Text(Matrix<f64>),
}

#[derive(Clone, Copy)]
enum Coding {
    Floats {
        bytes: usize,
    },
    /// `CM2` and `CM3`: uniform quantization.
    Uniform {
        bytes: usize,
        min: f32,
        range: f32,
    },
    /// `CM`: one byte per value, interpolated between the quartiles of its column.
    Quartiles {
        min: f32,
        range: f32,
    },
}

impl Coding {
    fn payload_bytes(self, rows: usize, cols: usize) -> u64 {
        let values = rows as u64 * cols as u64;
        match self {
            Self::Floats { bytes } | Self::Uniform { bytes, .. } => {
                values.saturating_mul(bytes as u64)
            }
            Self::Quartiles { .. } => values + 8 * cols as u64,
        }
    }
}

impl Archive {
    pub(super) fn at(mut file: File, offset: u64) -> Result<Self, Fault> {
        let size = file.metadata()?.len();
        if offset > size {
            return Err(Fault::Damaged(format!("the file ends before byte {offset}")));
        }
        file.seek(SeekFrom::Start(offset))?;
        Ok(Self { file: BufReader::new(file), size })
    }

    /// Reads the next key, and gives it with the offset of its matrix.
    pub(super) fn next_key(&mut self) -> Result<Option<(Vec<u8>, u64)>, Fault> {
        let mut key = Vec::new();
        for byte in self.file.by_ref().bytes() {
            match byte? {
                b'!'.. if key.len() == MAX_KEY_BYTES => {
                    let cause = TextError::beyond("a key", MAX_KEY_BYTES, "bytes");
                    return Err(Fault::Damaged(cause.to_string()));
                }
                byte @ b'!'.. => key.push(byte),
                byte if byte.is_ascii_whitespace() && key.is_empty() => {}
                b' ' | b'\t' => return Ok(Some((key, self.file.stream_position()?))),
                _ => break,
            }
        }
        match self.file.stream_position()? {
            end if end == self.size && key.is_empty() => Ok(None),
            at => Err(Fault::Damaged(format!("expected a key and a matrix at byte {at}"))),
        }
    }

    /// Skips the next matrix.
    pub(super) fn skip(&mut self) -> Result<Shape, Fault> {
        Ok(match self.read_start()? {
            Stored::Text(matrix) => Shape::plain(matrix.rows(), matrix.cols()),
            Stored::Binary { rows, cols, coding } => {
                self.file.seek_relative(coding.payload_bytes(rows, cols) as i64)?;
                Shape::plain(rows, cols)
            }
        })
    }

    pub(super) fn read<T: Real>(&mut self) -> Result<Matrix<T>, Fault> {
        let (rows, cols, coding) = match self.read_start()? {
            Stored::Binary { rows, cols, coding } => (rows, cols, coding),
            Stored::Text(matrix) => {
                let (rows, cols) = (matrix.rows(), matrix.cols());
                return Ok(Matrix::from_parts(rows, cols, T::from_f64s(matrix.into_data())));
            }
        };
        let values = match coding {
            Coding::Floats { bytes } => {
                read_floats::<T, LittleEndian>(&mut self.file, rows * cols, bytes)?
            }
            Coding::Uniform { bytes, min, range } => {
                T::from_f32s(self.read_uniform(rows * cols, bytes, min, range)?)
            }
            Coding::Quartiles { min, range } => {
                let quartiles = self.read_uniform(4 * cols, 2, min, range)?;
                let mut stored = vec![0; rows * cols];
                self.file.read_exact(&mut stored)?;
                let stored = by_rows(&stored, rows, cols).into_iter();
                let columns = quartiles.as_chunks().0.iter().cycle();
                T::from_f32s(stored.zip(columns).map(between_quartiles).collect())
            }
        };
        Ok(Matrix::from_parts(rows, cols, values))
    }

    fn read_uniform(
        &mut self,
        len: usize,
        bytes: usize,
        min: f32,
        range: f32,
    ) -> io::Result<Vec<f32>> {
        let mut stored = vec![0; len * bytes];
        self.file.read_exact(&mut stored)?;
        let step = range / ((1 << (8 * bytes)) - 1) as f32;
        let number =
            |stored: &[u8]| stored.iter().rfold(0, |high, &low| high << 8 | u32::from(low));
        Ok(stored.chunks_exact(bytes).map(|stored| min + step * number(stored) as f32).collect())
    }

    /// Reads a binary matrix's header and checks it against the file size, or reads a whole text
    /// matrix.
    fn read_start(&mut self) -> Result<Stored, Fault> {
        let offset = self.file.stream_position()?;
        let damaged = |what: &str| Fault::Damaged(format!("the matrix at byte {offset} {what}"));
        let file = &mut self.file;
        if file.fill_buf()?.first() != Some(&0) {
            return read_text(file, damaged).map(Stored::Text);
        }
        let mut token = Vec::new();
        file.take(8).read_until(b' ', &mut token)?;
        let token = token.strip_prefix(BINARY).unwrap_or_default();
        let (coding, is_sized) = match token {
            b"FM " => (Coding::Floats { bytes: 4 }, true),
            b"DM " => (Coding::Floats { bytes: 8 }, true),
            b"CM " | b"CM2 " | b"CM3 " => {
                let min = file.read_f32::<LittleEndian>()?;
                let range = file.read_f32::<LittleEndian>()?;
                match token[2] {
                    b'2' => (Coding::Uniform { bytes: 2, min, range }, false),
                    b'3' => (Coding::Uniform { bytes: 1, min, range }, false),
                    _ => (Coding::Quartiles { min, range }, false),
                }
            }
            _ => return Err(damaged("does not start with FM, DM, CM, CM2 or CM3")),
        };
        let mut length = || {
            let is_i32 = !is_sized || file.read_u8()? == 4;
            let length = usize::try_from(file.read_i32::<LittleEndian>()?).ok().filter(|_| is_i32);
            length.ok_or_else(|| damaged("has a damaged size"))
        };
        let (rows, cols) = (length()?, length()?);
        if cols == 0 && rows > 0 {
            return Err(damaged("has rows without columns"));
        }
        if rows == 0 && cols > Shape::MAX_EMPTY_DIM {
            return Err(damaged("has a damaged size"));
        }
        match coding.payload_bytes(rows, cols).saturating_add(file.stream_position()?) {
            expected if expected > self.size => {
                Err(Fault::WrongSize { expected, found: self.size })
            }
            _ => Ok(Stored::Binary { rows, cols, coding }),
        }
    }
}

fn between_quartiles((stored, &[p0, p25, p75, p100]): (u8, &[f32; 4])) -> f32 {
    match stored {
        ..=64 => p0 + (p25 - p0) * f32::from(stored) / 64.0,
        65..=192 => p25 + (p75 - p25) * f32::from(stored - 64) / 128.0,
        _ => p75 + (p100 - p75) * f32::from(stored - 192) / 63.0,
    }
}

fn read_text(
    file: &mut impl BufRead,
    damaged: impl Fn(&str) -> Fault,
) -> Result<Matrix<f64>, Fault> {
    let mut first = b' ';
    while first.is_ascii_whitespace() {
        first = file.read_u8()?;
    }
    if first != b'[' {
        return Err(damaged("starts with neither `[` nor a binary header"));
    }
    let mut text = Vec::new();
    file.take(MAX_TEXT_BYTES).read_until(b']', &mut text)?;
    let is_open = || damaged(&format!("has no closing `]` within {MAX_TEXT_BYTES} bytes"));
    let text = text.strip_suffix(b"]").ok_or_else(is_open)?;
    let (mut rows, mut cols, mut values) = (0, 0, Vec::new());
    for line in String::from_utf8_lossy(text).split(['\n', '\r']) {
        for field in line.split_whitespace() {
            let not_a_number = |_| damaged(&format!("holds {}", Excerpt(field)));
            values.push(fast_float2::parse(field).map_err(not_a_number)?);
        }
        match values.len() - rows * cols {
            0 => {}
            found if rows == 0 || found == cols => (rows, cols) = (rows + 1, found),
            found => return Err(damaged(&format!("has {found} values in row {rows}, not {cols}"))),
        }
    }
    Ok(Matrix::from_parts(rows, cols, values))
}

impl<T: Real> Matrix<T> {
    /// Appends an entry to a binary Kaldi archive: `FM` for `f32`, and `DM` for `f64`.
    ///
    /// # Errors
    /// Fails if `key` is empty, exceeds 4,095 bytes or contains a space or control character, if a
    /// dimension exceeds `i32`, or if writing to `out` fails.
    #[doc(hidden)]
    pub fn write_kaldi(&self, key: &str, mut out: impl Write) -> Result<()> {
        write_key(key, &mut out)?;
        out.write_all(BINARY)?;
        out.write_all(if size_of::<T>() == size_of::<f32>() { b"FM " } else { b"DM " })?;
        for length in [self.rows(), self.cols()] {
            let too_long = CorpusError::Unwritable { format: FORMAT, what: "so large a matrix" };
            out.write_u8(4)?;
            out.write_i32::<LittleEndian>(length.try_into().map_err(|_| too_long)?)?;
        }
        Ok(out.write_all(&self.little_endian_bytes())?)
    }

    /// Appends an entry to a Kaldi text archive, with enough digits to read the same values back.
    ///
    /// # Errors
    /// Fails if `key` is empty, exceeds 4,095 bytes or contains a space or control character, or if
    /// writing to `out` fails.
    #[doc(hidden)]
    pub fn write_kaldi_text(&self, key: &str, mut out: impl Write) -> Result<()> {
        write_key(key, &mut out)?;
        out.write_all(b" [")?;
        for row in self.iter_rows() {
            out.write_all(b"\n ")?;
            row.iter().try_for_each(|value| write!(out, " {value:?}"))?;
        }
        Ok(out.write_all(b" ]\n")?)
    }
}

const FORMAT: &str = "a Kaldi archive";

fn write_key(key: &str, mut out: impl Write) -> Result<()> {
    if key.is_empty() || key.len() > MAX_KEY_BYTES || key.bytes().any(|byte| byte <= b' ') {
        return Err(CorpusError::UnwritableName { format: FORMAT, name: key.into() }.into());
    }
    Ok(write!(out, "{key} ")?)
}
