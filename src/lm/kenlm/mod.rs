//! KenLM's binary files, version 5, as little-endian 64-bit machines write them.
//!
//! A file has a header, a table of the words' hashes, the n-grams, and the words. The n-grams are
//! queried in place. Only the layout is checked when a file is opened, so every later read is
//! bounded, and a damaged file gives wrong scores at worst.

mod layout;
mod listing;
mod mapped;
mod trie;
mod vocabulary;

use std::io::{BufRead, Read};

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;
use encoding_rs::Encoding;

use super::error::KenlmError;
use super::probing::{LAST_ENTRY_BYTES, Probing, Table};
use crate::{Input, Result};
use layout::{Header, Sections, Structure};
pub(super) use listing::list_into;
pub(super) use mapped::MappedFile;
pub(super) use trie::Trie;
use vocabulary::Index;
pub(super) use vocabulary::Vocabulary;

/// Looks at the first bytes, and leaves them unread. An error is left for the reader to meet.
pub(super) fn is_binary(input: &mut Input) -> bool {
    input.fill_buf().is_ok_and(|start| start.starts_with(b"mmap lm "))
}

/// An opened file.
pub(super) struct Binary {
    pub(super) order: usize,
    pub(super) words: Vocabulary,
    pub(super) ngrams: Ngrams,
    pub(super) mapped: Option<MappedFile>,
}

pub(super) enum Ngrams {
    Probing(Probing),
    Trie(Trie),
}

pub(super) fn read(input: Input, encoding: &'static Encoding) -> Result<Binary> {
    let (mapped, bytes) = contents(input)?;
    let mut file = Sections::new(bytes);
    let header = Header::read(&mut file)?;
    let (num_words, index, ngrams) = match header.structure {
        Structure::Probing { has_rest_costs } => read_probing(&mut file, &header, has_rest_costs)?,
        Structure::Trie(compression) => {
            let num_hashes = LittleEndian::read_u64(&file.take(8)?);
            let mut hashes = file.take_array(header.counts[0], 8)?;
            hashes.truncate((num_hashes as usize).saturating_mul(8));
            let trie = Trie::read(&mut file, &header.counts, compression)?;
            (num_hashes.saturating_add(1), Index::Sorted(hashes), Ngrams::Trie(trie))
        }
    };
    // KenLM adds `<unk>` to a model that lacks it.
    if num_words == 0 || num_words > header.counts[0] + 1 {
        return Err(KenlmError::Damaged("the size of the vocabulary").into());
    }
    let listing = header.has_words.then(|| file.rest());
    let words = Vocabulary::new(index, num_words as usize, listing, encoding)?;
    Ok(Binary { order: header.counts.len(), words, ngrams, mapped })
}

fn contents(mut input: Input) -> Result<(Option<MappedFile>, Bytes)> {
    let path = input.path().clone();
    if let Some(file) = input.plain_file() {
        let (mapped, bytes) = MappedFile::new(file, path)?;
        return Ok((Some(mapped), bytes));
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    Ok((None, bytes.into()))
}

/// The number of words, their index, and the tables. A rest cost is a third weight, which no query here needs.
fn read_probing(
    file: &mut Sections,
    header: &Header,
    has_rest_costs: bool,
) -> Result<(u64, Index, Ngrams), KenlmError> {
    let buckets = |count: u64| (count + 1).max((header.buckets_per_entry * count as f32) as u64);
    let vocabulary = file.take(8)?;
    if LittleEndian::read_u32(&vocabulary) != 0 {
        return Err(KenlmError::Version);
    }
    let index = Index::Probing(Table::new(file.take_array(buckets(header.counts[0]), 12)?, 12));
    let weight_bytes = if has_rest_costs { 12 } else { 8 };
    let unigrams = Table::new(file.take_array(header.counts[0] + 1, weight_bytes)?, weight_bytes);
    let table = |(order, &count)| {
        let is_last = order == header.counts.len();
        let entry_bytes = if is_last { LAST_ENTRY_BYTES } else { 8 + weight_bytes };
        Ok(Table::new(file.take_array(buckets(count), entry_bytes)?, entry_bytes))
    };
    let tables = (2..).zip(&header.counts[1..]).map(table).collect::<Result<_, KenlmError>>()?;
    let num_words = LittleEndian::read_u32(&vocabulary[4..]).into();
    Ok((num_words, index, Ngrams::Probing(Probing { unigrams, tables, is_from_kenlm: true })))
}
