//! KenLM's binary files, version 5, as little-endian 64-bit machines write them.
//!
//! A file has a header, a table of the words' hashes, the n-grams, and the words. The n-grams are
//! queried in place. Only the layout is checked when a file is opened, so every later read is
//! bounded, and a damaged file gives wrong scores at worst.

mod layout;
mod listing;
mod trie;

use std::io::{BufRead, Read};

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;
use encoding_rs::Encoding;

use super::ngram::probing::{LAST_ENTRY_BYTES, Probing, Table};
use super::ngram::words::Words;
use super::ngram::{Model, Ngrams};
use crate::threads::check_interrupt_at;
use crate::{Input, Result};
pub use layout::KenlmError;
use layout::{Header, Sections, Structure};
pub(super) use listing::list_into;
pub(super) use trie::Trie;

/// Looks at the first bytes, and leaves them unread. An error is left for the reader to meet.
pub(super) fn is_binary(input: &mut Input) -> bool {
    input.fill_buf().is_ok_and(|start| start.starts_with(b"mmap lm "))
}

pub(super) fn read(input: Input, encoding: &'static Encoding) -> Result<Model> {
    let mut file = Sections::new(contents(input)?);
    let header = Header::read(&mut file)?;
    let (num_words, ngrams) = match header.structure {
        Structure::Probing { has_rest_costs } => {
            let (num_words, tables) = read_probing(&mut file, &header, has_rest_costs)?;
            (num_words, Ngrams::Probing(tables))
        }
        Structure::Trie(compression) => {
            // The hashes of the words are sorted, and leave out `<unk>`.
            let num_words = LittleEndian::read_u64(&file.take(8)?).saturating_add(1);
            file.take_array(header.counts[0], 8)?;
            (num_words, Ngrams::Trie(Trie::read(&mut file, &header.counts, compression)?))
        }
    };
    // KenLM adds `<unk>` to a model that lacks it.
    if num_words == 0 || num_words > header.counts[0] + 1 {
        return Err(KenlmError::Damaged("the size of the vocabulary").into());
    }
    let words = read_words(&file.rest(), num_words, encoding)?;
    let order = header.counts.len();
    Ok(Model { order, words, ngrams, lists_every_history: true, warnings: Vec::new() })
}

fn contents(mut input: Input) -> Result<Bytes> {
    if let Some(file) = input.plain_file() {
        // SAFETY: `NgramLm::read` asks that the file is not changed while it is in use.
        return Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file) }?));
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// The number of words, and the tables. A rest cost is a third weight, which no query here needs.
fn read_probing(
    file: &mut Sections,
    header: &Header,
    has_rest_costs: bool,
) -> Result<(u64, Probing), KenlmError> {
    let buckets = |count: u64| (count + 1).max((header.buckets_per_entry * count as f32) as u64);
    let vocabulary = file.take(8)?;
    if LittleEndian::read_u32(&vocabulary) != 0 {
        return Err(KenlmError::Version);
    }
    file.take_array(buckets(header.counts[0]), 12)?;
    let weight_bytes = if has_rest_costs { 12 } else { 8 };
    let unigrams = Table::new(file.take_array(header.counts[0] + 1, weight_bytes)?, weight_bytes);
    let table = |(order, &count)| {
        let is_last = order == header.counts.len();
        let entry_bytes = if is_last { LAST_ENTRY_BYTES } else { 8 + weight_bytes };
        Ok(Table::new(file.take_array(buckets(count), entry_bytes)?, entry_bytes))
    };
    let tables = (2..).zip(&header.counts[1..]).map(table).collect::<Result<_, KenlmError>>()?;
    let num_words = LittleEndian::read_u32(&vocabulary[4..]).into();
    Ok((num_words, Probing { unigrams, tables, is_from_kenlm: true }))
}

/// Each word ends with a NUL. KenLM takes any bytes as a word, and a binary cannot be mended, so
/// bytes that are not in the encoding are replaced. No tokens spell such a word.
fn read_words(mut bytes: &[u8], count: u64, encoding: &'static Encoding) -> Result<Words> {
    let mut words = Words::default();
    while (words.len() as u64) < count {
        check_interrupt_at(words.len());
        let end = memchr::memchr(0, bytes).ok_or(KenlmError::Truncated)?;
        words.push(&encoding.decode_without_bom_handling(&bytes[..end]).0)?;
        bytes = &bytes[end + 1..];
    }
    if words.id("<unk>") != Some(0) || !bytes.is_empty() {
        return Err(KenlmError::Damaged("the list of words").into());
    }
    Ok(words)
}
