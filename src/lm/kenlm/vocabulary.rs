//! The vocabulary of a KenLM binary: a table of the words' hashes and, unless `build_binary -v` left
//! them out, their spellings.

use std::sync::OnceLock;

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;
use encoding_rs::Encoding;

use crate::lm::error::KenlmError;
use crate::lm::probing::Table;
use crate::lm::store::{UNKNOWN_WORD, WordId};

pub(in crate::lm) struct Vocabulary {
    index: Index,
    len: usize,
    encoding: &'static Encoding,
    /// Each word and a NUL.
    listing: Option<Bytes>,
    /// Made on first use, since scoring needs none.
    decoded: OnceLock<Vec<Box<str>>>,
}

pub(super) enum Index {
    Probing(Table<Bytes>),
    /// The hashes of all words but `<unk>`, in the order of their ids.
    Sorted(Bytes),
}

impl Vocabulary {
    pub(super) fn new(
        index: Index,
        len: usize,
        listing: Option<Bytes>,
        encoding: &'static Encoding,
    ) -> Result<Self, KenlmError> {
        if let Some(listing) = &listing {
            let listed = memchr::memchr_iter(0, listing).count();
            if listed < len {
                return Err(KenlmError::Truncated);
            } else if listed > len || !listing.starts_with(b"<unk>\0") || !listing.ends_with(b"\0")
            {
                return Err(KenlmError::Damaged("the list of words"));
            }
        }
        Ok(Self { index, len, encoding, listing, decoded: OnceLock::new() })
    }

    pub(in crate::lm) fn len(&self) -> usize {
        self.len
    }

    pub(in crate::lm) fn has_listing(&self) -> bool {
        self.listing.is_some()
    }

    /// KenLM takes any bytes as a word, and a binary cannot be mended, so bytes that are not in the
    /// encoding are replaced. No tokens spell such a word.
    pub(in crate::lm) fn words(&self) -> &[Box<str>] {
        self.decoded.get_or_init(|| {
            let words = self.listing.iter().flat_map(|listing| listing.split(|&byte| byte == 0));
            words
                .take(self.len)
                .map(|word| self.encoding.decode_without_bom_handling(word).0.into())
                .collect()
        })
    }

    pub(in crate::lm) fn id(&self, word: &str) -> Option<WordId> {
        if word == "<unk>" {
            return Some(UNKNOWN_WORD);
        }
        let hash = murmur2::murmur64a(&self.encoding.encode(word).0, 0);
        let id = match &self.index {
            Index::Probing(table) => LittleEndian::read_u32(table.get(hash)?),
            Index::Sorted(hashes) => {
                interpolation_search(hashes.as_chunks().0, hash)? as WordId + 1
            }
        };
        ((id as usize) < self.len).then_some(id)
    }
}

/// A model may list a word twice, and its n-grams then have the id that KenLM's own search finds. So
/// this one takes the same steps, with the same rounding.
fn interpolation_search(hashes: &[[u8; 8]], wanted: u64) -> Option<usize> {
    let (mut range, mut below, mut above) = (0..hashes.len(), 0, u64::MAX);
    while !range.is_empty() {
        let share = (wanted - below) as f32 / (above - below) as f32;
        let guess = range.start + ((share * range.len() as f32) as usize).min(range.len() - 1);
        match u64::from_le_bytes(hashes[guess]) {
            found if found < wanted => (range.start, below) = (guess + 1, found),
            found if found > wanted => (range.end, above) = (guess, found),
            _ => return Some(guess),
        }
    }
    None
}
