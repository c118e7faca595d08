//! The twelve bytes that start an HTK parameter file.

use std::io::Read;

use byteorder::{BigEndian, ByteOrder, LittleEndian};

use crate::corpus::features::file::{Fault, Shape};
use crate::corpus::parameter_kind::ParameterKind;

pub(super) const HEADER_BYTES: usize = 12;
/// The scales and offsets of a compressed file occupy this many frames.
pub(super) const COMPRESSION_ROWS: usize = 4;
/// One second, in units of 100 ns.
pub(super) const MAX_PERIOD: u32 = 10_000_000;
/// CNTK puts an identifier of this size after the header of an `ANON` file.
const GUID_BYTES: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) frames: usize,
    pub(super) period: u32,
    pub(super) row_bytes: usize,
    pub(super) kind: ParameterKind,
    pub(super) little_endian: bool,
    /// Where the scales, or else the frames, begin.
    pub(super) body_start: u64,
}

impl Header {
    /// Reads a header and checks it against `size`, the size of the file.
    pub(crate) fn read(mut file: impl Read, size: u64) -> Result<Self, Fault> {
        if size < HEADER_BYTES as u64 {
            return Err(Fault::NotHtk);
        }
        let mut bytes = [0; HEADER_BYTES];
        file.read_exact(&mut bytes)?;

        // The file does not state its byte order, but the wrong one gives a wrong size or period.
        let header =
            [Self::parse::<BigEndian>(&bytes, false), Self::parse::<LittleEndian>(&bytes, true)]
                .into_iter()
                .flatten()
                .min_by_key(|header| (header.file_bytes() != size, header.period))
                .ok_or(Fault::NotHtk)?;
        match header.file_bytes() {
            expected if expected == size => Ok(header),
            expected if header.kind == ParameterKind::ANON && expected + GUID_BYTES == size => {
                Ok(Self { body_start: header.body_start + GUID_BYTES, ..header })
            }
            expected => Err(Fault::WrongSize { expected, found: size }),
        }
    }

    fn parse<Order: ByteOrder>(bytes: &[u8; HEADER_BYTES], little_endian: bool) -> Option<Self> {
        let kind = ParameterKind::from_code(Order::read_u16(&bytes[10..]))?;
        let extra_rows = if kind.is_compressed() { COMPRESSION_ROWS } else { 0 };
        let header = Self {
            frames: (Order::read_u32(bytes) as usize).checked_sub(extra_rows)?,
            period: Order::read_u32(&bytes[4..]),
            row_bytes: Order::read_u16(&bytes[8..]).into(),
            kind,
            little_endian,
            body_start: HEADER_BYTES as u64,
        };
        let whole_values = header.row_bytes.is_multiple_of(kind.value_bytes());
        (header.period <= MAX_PERIOD && header.row_bytes > 0 && whole_values).then_some(header)
    }

    pub(super) fn scale_bytes(&self) -> usize {
        if self.kind.is_compressed() { COMPRESSION_ROWS * self.row_bytes } else { 0 }
    }

    /// The bytes that a checksum covers.
    pub(super) fn body_bytes(&self) -> u64 {
        self.scale_bytes() as u64 + self.frames as u64 * self.row_bytes as u64
    }

    pub(super) fn has_checksum(&self) -> bool {
        self.kind.has(ParameterKind::CHECKSUM)
    }

    fn file_bytes(&self) -> u64 {
        self.body_start + self.body_bytes() + if self.has_checksum() { 2 } else { 0 }
    }

    pub(super) fn dim(&self) -> usize {
        self.row_bytes / self.kind.value_bytes()
    }

    pub(crate) fn shape(&self, frames: usize) -> Shape {
        let period = (self.period > 0).then_some(self.period);
        Shape { frames, dim: self.dim(), kind: Some(self.kind), period }
    }
}
