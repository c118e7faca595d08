//! KenLM's bit-packed trie. N-grams are stored reversed, so a node's children each add an older
//! word. They are sorted by that word, and end where those of the next node start.

use std::f32::consts::LN_10;
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;

use super::layout::{Compression, Sections};
use crate::lm::error::KenlmError;
use crate::lm::store::{Suffixes, Weights, WordId};

/// A probability, a backoff weight and the position of the first child.
const UNIGRAM_BYTES: usize = 16;
const QUANTIZATION_VERSION: u8 = 2;
const MAX_QUANTIZED_BITS: u8 = 25;
/// A log-probability is an `f32` without its sign.
const SCORE_BITS: u32 = 31;

pub(in crate::lm) struct Trie {
    unigrams: Bytes,
    /// From bigrams up.
    pub(super) levels: Vec<Level>,
}

/// The n-grams of one order, as records of a word, weights, and the position of the first child.
pub(super) struct Level {
    records: Bytes,
    pub(super) len: u64,
    record_bits: u32,
    word_bits: u32,
    score: Field,
    /// The highest order has neither.
    backoff: Option<Field>,
    first_child: Option<Pointer>,
}

/// A weight in a record.
struct Field {
    offset: u32,
    bits: u32,
    /// If the weight is quantised, the `f32` that each code stands for.
    centers: Option<Bytes>,
}

/// The low bits of a position in the next level. Positions only grow, so the high bits can be
/// stored apart, as the first record that has each of their values.
struct Pointer {
    offset: u32,
    bits: u32,
    high_starts: Bytes,
}

fn bits_for(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

impl Trie {
    pub(super) fn read(
        file: &mut Sections,
        counts: &[u64],
        compression: Compression,
    ) -> Result<Self, KenlmError> {
        let centers = match compression.weights {
            true => read_centers(file, counts.len())?,
            false => Vec::new(),
        };
        let mut centers = centers.into_iter();
        let unigrams = file.take_array(counts[0] + 2, UNIGRAM_BYTES)?;
        let mut levels = Vec::new();
        for (order, &len) in (2..).zip(&counts[1..]) {
            let (word_bits, children) = (bits_for(counts[0]), counts.get(order));
            let mut score = Field::new(word_bits, SCORE_BITS, centers.next());
            let mut backoff = children.map(|_| Field::new(word_bits, u32::BITS, centers.next()));
            match &mut backoff {
                Some(backoff) if compression.weights => score.offset += backoff.bits,
                Some(backoff) => backoff.offset += score.bits,
                None => {}
            }
            let offset = word_bits + score.bits + backoff.as_ref().map_or(0, |field| field.bits);
            let pointer = |&children| match compression.pointers {
                true => Pointer::read_compressed(file, offset, len + 1, children),
                false => {
                    Ok(Pointer { offset, bits: bits_for(children), high_starts: Bytes::new() })
                }
            };
            let first_child = children.map(pointer).transpose()?;
            let record_bits = offset + first_child.as_ref().map_or(0, |pointer| pointer.bits);
            // One more record ends the last one's children, and padding allows 64-bit reads.
            let bits = (len + 1).saturating_mul(record_bits.into());
            let records = file.take_array(bits.div_ceil(8) + 8, 1)?;
            levels.push(Level {
                records,
                len,
                record_bits,
                word_bits,
                score,
                backoff,
                first_child,
            });
        }
        Ok(Self { unigrams, levels })
    }

    /// The weights of `word`, and its children among the bigrams.
    #[inline]
    pub(super) fn unigram(&self, word: WordId) -> (Weights, Range<u64>) {
        let entry = &self.unigrams[word as usize * UNIGRAM_BYTES..];
        let [score, backoff] = [0, 4].map(|at| LittleEndian::read_f32(&entry[at..]) * LN_10);
        let [start, end] = [8, 8 + UNIGRAM_BYTES].map(|at| LittleEndian::read_u64(&entry[at..]));
        (Weights { score, backoff }, start..end)
    }
}

impl Suffixes for Trie {
    #[inline]
    fn for_each_suffix(&self, ngram: &[WordId], mut visit: impl FnMut(usize, Weights)) {
        let Some((&word, history)) = ngram.split_first() else { return };
        let (weights, mut children) = self.unigram(word);
        visit(1, weights);
        for (length, (level, &older)) in (2..).zip(self.levels.iter().zip(history)) {
            let Some(record) = level.find(children, older) else { return };
            visit(length, level.weights(record));
            children = level.children(record);
        }
    }
}

/// The tables of the quantiser: probabilities and then backoff weights, for each order from 2.
fn read_centers(file: &mut Sections, order: usize) -> Result<Vec<Bytes>, KenlmError> {
    let header = file.take(8)?;
    if header[0] != QUANTIZATION_VERSION {
        return Err(KenlmError::Version);
    }
    let bits = [header[1], header[2]];
    if !bits.iter().all(|bits| (1..=MAX_QUANTIZED_BITS).contains(bits)) {
        return Err(KenlmError::Damaged("the number of bits of a weight"));
    }
    bits.iter().cycle().take(2 * order - 3).map(|bits| file.take_array(1 << bits, 4)).collect()
}

impl Field {
    fn new(offset: u32, plain_bits: u32, centers: Option<Bytes>) -> Self {
        let bits = centers.as_ref().map_or(plain_bits, |centers| (centers.len() / 4).ilog2());
        Self { offset, bits, centers }
    }
}

impl Pointer {
    fn read_compressed(
        file: &mut Sections,
        offset: u32,
        records: u64,
        children: u64,
    ) -> Result<Self, KenlmError> {
        let (padding, all_bits) = (file.padding(), bits_for(children));
        let header = file.take(padding + 8)?;
        if header[0] != 0 {
            return Err(KenlmError::Version);
        }
        // The file gives a limit on the high bits. KenLM uses the number that saves most space.
        let extra_bits = |&high_bits: &u32| {
            64 * i128::from(children >> (all_bits - high_bits))
                - i128::from(records) * i128::from(high_bits)
        };
        let high_bits = (0..=all_bits.min(header[1].into())).min_by_key(extra_bits).unwrap_or(0);
        let bits = all_bits - high_bits;
        let high_starts = file.take_array((children >> bits) + 1, 8)?;
        file.take(7 - padding)?;
        Ok(Self { offset, bits, high_starts })
    }
}

impl Level {
    /// `record` must not be above `len`.
    #[inline]
    fn read(&self, record: u64, offset: u32, bits: u32) -> u64 {
        let start = record * u64::from(self.record_bits) + u64::from(offset);
        let word = LittleEndian::read_u64(&self.records[(start / 8) as usize..]);
        (word >> (start % 8)) & ((1 << bits) - 1)
    }

    #[inline]
    pub(super) fn word(&self, record: u64) -> WordId {
        self.read(record, 0, self.word_bits) as WordId
    }

    /// A binary search among `records`.
    #[inline]
    fn find(&self, records: Range<u64>, word: WordId) -> Option<u64> {
        let (mut first, mut len) =
            (records.start, records.end.min(self.len).checked_sub(records.start)?);
        while len > 1 {
            let middle = first + len / 2;
            first = if self.word(middle) <= word { middle } else { first };
            len -= len / 2;
        }
        (len == 1 && self.word(first) == word).then_some(first)
    }

    #[inline]
    pub(super) fn weights(&self, record: u64) -> Weights {
        let value = |field: &Field| {
            let code = self.read(record, field.offset, field.bits);
            match &field.centers {
                Some(centers) => LittleEndian::read_f32(&centers[4 * code as usize..]),
                None if field.bits == SCORE_BITS => -f32::from_bits(code as u32),
                None => f32::from_bits(code as u32),
            }
        };
        let backoff = self.backoff.as_ref().map_or(0.0, value);
        Weights { score: value(&self.score) * LN_10, backoff: backoff * LN_10 }
    }

    #[inline]
    pub(super) fn children(&self, record: u64) -> Range<u64> {
        let Some(Pointer { offset, bits, high_starts }) = &self.first_child else { return 0..0 };
        let (high_starts, _) = high_starts.as_chunks();
        let first_child = |record| {
            let started = high_starts.partition_point(|&start| u64::from_le_bytes(start) <= record);
            (started.saturating_sub(1) as u64) << bits | self.read(record, *offset, *bits)
        };
        first_child(record)..first_child(record + 1)
    }
}
