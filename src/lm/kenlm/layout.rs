//! The header of a KenLM binary, and the division of the file into sections.

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;

use crate::lm::error::KenlmError;

const MAGIC: &[u8] = b"mmap lm http://kheafield.com/code ";
const VERSION: &[u8] = b"format version 5\n";
/// The magic line is padded to this length.
const MAGIC_BYTES: usize = 56;
/// Numbers that show how the machine stores them: 0, 1 and -0.5 as `f32`, then 1, the maximum and
/// padding as `u32`, then 1 as `u64`.
const TEST_VALUES: [u32; 8] = [0, 0x3f80_0000, 0xbf00_0000, 1, u32::MAX, 0, 1, 0];
/// A position in a trie is read as part of one unaligned 64-bit word.
const MAX_COUNT: u64 = 1 << 56;

pub(super) struct Header {
    pub(super) structure: Structure,
    pub(super) buckets_per_entry: f32,
    pub(super) has_words: bool,
    /// The number of n-grams of each order. There are at least two orders.
    pub(super) counts: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(super) enum Structure {
    Probing { has_rest_costs: bool },
    Trie(Compression),
}

/// The options `-q` and `-a` of `build_binary`.
#[derive(Clone, Copy)]
pub(super) struct Compression {
    pub(super) weights: bool,
    pub(super) pointers: bool,
}

impl Header {
    pub(super) fn read(file: &mut Sections) -> Result<Self, KenlmError> {
        match file.take(MAGIC_BYTES)?.strip_prefix(MAGIC) {
            Some(rest) if rest.starts_with(VERSION) => {}
            Some(rest) if rest.starts_with(b"incomplete") => return Err(KenlmError::Unfinished),
            _ => return Err(KenlmError::Version),
        }
        let test_values = file.take(size_of_val(&TEST_VALUES))?;
        if !test_values.chunks(4).map(LittleEndian::read_u32).eq(TEST_VALUES) {
            return Err(KenlmError::OtherMachine);
        }
        let fields = file.take(20)?;
        let (order, has_words) = (fields[0], fields[12] != 0);
        let buckets_per_entry = LittleEndian::read_f32(&fields[4..]);
        let trie = |weights, pointers| Structure::Trie(Compression { weights, pointers });
        let (structure, version) = match LittleEndian::read_u32(&fields[8..]) {
            0 => (Structure::Probing { has_rest_costs: false }, 0),
            1 => (Structure::Probing { has_rest_costs: true }, 0),
            2 => (trie(false, false), 1),
            3 => (trie(true, false), 1),
            4 => (trie(false, true), 1),
            5 => (trie(true, true), 1),
            _ => return Err(KenlmError::Damaged("the kind of model")),
        };
        if LittleEndian::read_u32(&fields[16..]) != version {
            return Err(KenlmError::Version);
        }
        let counts: Vec<_> =
            file.take_array(order.into(), 8)?.chunks(8).map(LittleEndian::read_u64).collect();
        if order < 2 || counts[0] >= u32::MAX.into() || counts.iter().any(|&n| n > MAX_COUNT) {
            return Err(KenlmError::Damaged("the number of n-grams"));
        }
        file.take(file.padding())?;
        Ok(Self { structure, buckets_per_entry, has_words, counts })
    }
}

/// Splits a file from its start, without copying.
pub(super) struct Sections {
    rest: Bytes,
    offset: usize,
}

impl Sections {
    pub(super) fn new(file: Bytes) -> Self {
        Self { rest: file, offset: 0 }
    }

    pub(super) fn take(&mut self, len: usize) -> Result<Bytes, KenlmError> {
        if len > self.rest.len() {
            return Err(KenlmError::Truncated);
        }
        self.offset += len;
        Ok(self.rest.split_to(len))
    }

    pub(super) fn take_array(&mut self, len: u64, item_bytes: usize) -> Result<Bytes, KenlmError> {
        self.take(usize::try_from(len).unwrap_or(usize::MAX).saturating_mul(item_bytes))
    }

    /// The number of bytes up to the next multiple of 8.
    pub(super) fn padding(&self) -> usize {
        self.offset.next_multiple_of(8) - self.offset
    }

    pub(super) fn rest(&self) -> Bytes {
        self.rest.clone()
    }
}
