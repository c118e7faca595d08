//! The twelve bytes that start an HTK parameter file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use byteorder::{BigEndian, ByteOrder, LittleEndian};

use crate::corpus::CorpusError;

const HEADER_BYTES: usize = 12;
const BASE_KIND: u16 = 0x3f;
const LAST_BASE_KIND: u16 = 12;
const COMPRESSED: u16 = 0x400;
const CHECKSUM: u16 = 0x1000;
/// The scales and offsets of a compressed file take the room of this many frames.
const COMPRESSION_ROWS: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Header {
    rows: u32,
    /// In units of 100 ns.
    period: u32,
    row_bytes: u16,
    kind: u16,
}

impl Header {
    /// Reads a header that agrees with the size of its file.
    pub(super) fn read(path: &Path) -> Result<Self, CorpusError> {
        let unreadable = |cause| CorpusError::UnreadableFeatures { path: path.into(), cause };
        let not_features = || CorpusError::NotFeatures { path: path.into() };
        let mut file = File::open(path).map_err(unreadable)?;
        let found = file.metadata().map_err(unreadable)?.len();
        let mut bytes = [0; HEADER_BYTES];
        file.read_exact(&mut bytes).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => not_features(),
            _ => unreadable(cause),
        })?;

        // Nothing marks the byte order, but the wrong one gives a wrong size or an absurd period.
        let header = [Self::parse::<BigEndian>(&bytes), Self::parse::<LittleEndian>(&bytes)]
            .into_iter()
            .filter(Self::is_plausible)
            .min_by_key(|header| (header.file_bytes() != found, header.period))
            .ok_or_else(not_features)?;
        match header.file_bytes() {
            expected if expected == found => Ok(header),
            expected => Err(CorpusError::WrongSize { path: path.into(), expected, found }),
        }
    }

    fn parse<Order: ByteOrder>(bytes: &[u8; HEADER_BYTES]) -> Self {
        Self {
            rows: Order::read_u32(&bytes[0..]),
            period: Order::read_u32(&bytes[4..]),
            row_bytes: Order::read_u16(&bytes[8..]),
            kind: Order::read_u16(&bytes[10..]),
        }
    }

    fn is_plausible(&self) -> bool {
        const SECOND: u32 = 10_000_000;
        self.kind & BASE_KIND <= LAST_BASE_KIND
            && self.period <= SECOND
            && self.row_bytes > 0
            && self.rows >= self.extra_rows()
    }

    fn extra_rows(&self) -> u32 {
        if self.kind & COMPRESSED != 0 { COMPRESSION_ROWS } else { 0 }
    }

    fn file_bytes(&self) -> u64 {
        let checksum = if self.kind & CHECKSUM != 0 { 2 } else { 0 };
        HEADER_BYTES as u64 + u64::from(self.rows) * u64::from(self.row_bytes) + checksum
    }

    pub(super) fn frames(&self) -> usize {
        (self.rows - self.extra_rows()) as usize
    }
}
