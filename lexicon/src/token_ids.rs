//! A batch of CTC targets in flat arrays.

use std::fmt;
use std::ops::{Index, Range};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{ErrorKind, Label, MAX_ID, Result, WILDCARD};

/// A batch of CTC targets: sequences of token ids without blanks, and the words that they spell.
///
/// It is immutable, and a clone shares the storage.
#[derive(Clone, PartialEq, Eq)]
pub struct TokenIds(Arc<Flat>);

/// A word of a transcript, and the tokens that spell it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Word<'a> {
    /// The word as it was written, before any change of case or punctuation.
    pub text: &'a str,
    /// Positions in the target, without any delimiter. Empty if the word gave no token.
    pub tokens: Range<usize>,
}

/// The storage of a batch, and its builder.
#[derive(PartialEq, Eq)]
pub(crate) struct Flat {
    blank: Label,
    /// Where each target starts in the three arrays, and then where the last one ends.
    starts: Vec<Start>,
    pub(crate) ids: Vec<Label>,
    pub(crate) words: Vec<WordSpan>,
    text: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Start {
    id: usize,
    word: usize,
    byte: usize,
}

/// Both ranges are relative to the start of the word's target.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WordSpan {
    pub(crate) bytes: Range<u32>,
    pub(crate) tokens: Range<u32>,
}

impl Flat {
    pub(crate) fn with_capacity(
        blank: Label,
        targets: usize,
        ids: usize,
        words: usize,
        bytes: usize,
    ) -> Self {
        let mut starts = Vec::with_capacity(targets + 1);
        starts.push(Start::default());
        Self {
            blank,
            starts,
            ids: Vec::with_capacity(ids),
            words: Vec::with_capacity(words),
            text: String::with_capacity(bytes),
        }
    }

    fn new(blank: Label) -> Self {
        Self::with_capacity(blank, 0, 0, 0, 0)
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Closes the target whose ids and words have just been pushed.
    pub(crate) fn end_target(&mut self, text: &str) {
        self.text.push_str(text);
        self.starts.push(Start {
            id: self.ids.len(),
            word: self.words.len(),
            byte: self.text.len(),
        });
    }

    /// Validates and adds a target that the caller supplied.
    fn push_checked(&mut self, ids: &[Label], text: &str, words: &[WordSpan]) -> Result<()> {
        check_length(ids.len())?;
        // A branch-free pass validates the target. Only an invalid one is searched for the
        // position.
        let is_bad = |id: Label| (id == self.blank) | (id > WILDCARD);
        if ids.iter().fold(false, |any, &id| any | is_bad(id))
            && let Some(position) = ids.iter().position(|&id| is_bad(id))
        {
            return Err(match ids[position] {
                blank if blank == self.blank => {
                    ErrorKind::BlankInTarget { target: self.len(), position, blank }.into()
                }
                id => ErrorKind::BadId { found: id.to_string() }.into(),
            });
        }
        self.ids.extend_from_slice(ids);
        self.words.extend_from_slice(words);
        self.end_target(text);
        Ok(())
    }

    /// Adds a run of the targets of `other`.
    fn extend_from(&mut self, other: &Self, targets: Range<usize>) {
        let (from, to) = (other.starts[targets.start], other.starts[targets.end]);
        let here = self.starts[self.len()];
        let ends = &other.starts[targets.start + 1..=targets.end];
        self.starts.extend(ends.iter().map(|end| Start {
            id: end.id - from.id + here.id,
            word: end.word - from.word + here.word,
            byte: end.byte - from.byte + here.byte,
        }));
        self.ids.extend_from_slice(&other.ids[from.id..to.id]);
        self.words.extend_from_slice(&other.words[from.word..to.word]);
        self.text.push_str(&other.text[from.byte..to.byte]);
    }

    pub(crate) fn append(&mut self, part: &Self) {
        self.extend_from(part, 0..part.len());
    }

    fn join(blank: Label, parts: &[&Self]) -> Self {
        let total = |size: fn(&Self) -> usize| parts.iter().map(|part| size(part)).sum();
        let mut joined = Self::with_capacity(
            blank,
            total(Self::len),
            total(|part| part.ids.len()),
            total(|part| part.words.len()),
            total(|part| part.text.len()),
        );
        for part in parts {
            joined.append(part);
        }
        joined
    }

    pub(crate) fn finish(self) -> TokenIds {
        TokenIds(Arc::new(self))
    }
}

/// Keeps positions within one text or target in 32 bits, even with a delimiter for each byte.
pub(crate) fn check_length(length: usize) -> Result<(), ErrorKind> {
    i32::try_from(length).map(drop).map_err(|_| ErrorKind::TooLong(length))
}

fn check_blank(blank: Label) -> Result<(), ErrorKind> {
    match blank {
        0..=MAX_ID => Ok(()),
        _ => Err(ErrorKind::BadId { found: blank.to_string() }),
    }
}

impl TokenIds {
    /// Makes a batch from lists of ids, with no word information.
    ///
    /// # Errors
    /// Fails if a target contains `blank`, an id is out of range, or a target has 2³¹ or more ids.
    pub fn from_lists<L: AsRef<[Label]>>(lists: &[L], blank: Label) -> Result<Self> {
        check_blank(blank)?;
        let ids = lists.iter().map(|list| list.as_ref().len()).sum();
        let mut flat = Flat::with_capacity(blank, lists.len(), ids, 0, 0);
        for list in lists {
            flat.push_checked(list.as_ref(), "", &[])?;
        }
        Ok(flat.finish())
    }

    /// The id of the blank.
    pub fn blank(&self) -> Label {
        self.0.blank
    }

    /// The number of targets.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no targets.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids of all targets, one after another.
    #[doc(hidden)]
    pub fn flat(&self) -> &[Label] {
        &self.0.ids
    }

    /// The targets in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Label]> + Clone {
        self.0.starts.windows(2).map(|pair| &self.0.ids[pair[0].id..pair[1].id])
    }

    /// The targets as lists.
    pub fn to_lists(&self) -> Vec<Vec<Label>> {
        self.iter().map(<[Label]>::to_vec).collect()
    }

    /// The words of the target at `index`.
    ///
    /// # Panics
    /// If `index` is out of range.
    #[doc(hidden)]
    pub fn words(&self, index: usize) -> impl ExactSizeIterator<Item = Word<'_>> {
        let (text, spans) = self.text_and_spans(index);
        spans
            .iter()
            .map(move |span| Word { text: &text[widen(&span.bytes)], tokens: widen(&span.tokens) })
    }

    fn text_and_spans(&self, index: usize) -> (&str, &[WordSpan]) {
        let (from, to) = (self.0.starts[index], self.0.starts[index + 1]);
        (&self.0.text[from.byte..to.byte], &self.0.words[from.word..to.word])
    }

    /// The targets at `indices`, in that order.
    ///
    /// # Errors
    /// Fails if an index is out of range.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let mut flat = Flat::new(self.blank());
        for &index in indices {
            if index >= self.len() {
                return Err(ErrorKind::OutOfRange { index, len: self.len() }.into());
            }
            flat.extend_from(&self.0, index..index + 1);
        }
        Ok(flat.finish())
    }

    /// Joins batches that have the same blank.
    ///
    /// # Errors
    /// Fails if the batches have different blank ids.
    pub fn concat<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let parts: Vec<&Flat> = batches.into_iter().map(|batch| &*batch.0).collect();
        let blank = parts.first().map_or(0, |part| part.blank);
        match parts.iter().find(|part| part.blank != blank) {
            Some(other) => Err(ErrorKind::MixedBlanks(blank, other.blank).into()),
            None => Ok(Flat::join(blank, &parts).finish()),
        }
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Index<usize> for TokenIds {
    type Output = [Label];

    #[inline]
    fn index(&self, index: usize) -> &[Label] {
        &self.0.ids[self.0.starts[index].id..self.0.starts[index + 1].id]
    }
}

impl fmt::Debug for TokenIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenIds")
            .field("blank", &self.blank())
            .field("ids", &self.to_lists())
            .finish_non_exhaustive()
    }
}

/// The serialised form. A released version never changes: add a variant instead.
#[derive(Serialize, Deserialize)]
enum Stored {
    #[serde(rename = "ctcgraph.ids.v1")]
    V1 { blank: Label, targets: Vec<StoredTarget> },
}

#[derive(Serialize, Deserialize)]
struct StoredTarget {
    ids: Vec<Label>,
    text: String,
    words: Vec<WordSpan>,
}

impl Serialize for TokenIds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let target = |index| {
            let (text, words) = self.text_and_spans(index);
            StoredTarget { ids: self[index].to_vec(), text: text.to_owned(), words: words.to_vec() }
        };
        let targets = (0..self.len()).map(target).collect();
        Stored::V1 { blank: self.blank(), targets }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TokenIds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored::V1 { blank, targets } = Stored::deserialize(deserializer)?;
        check_blank(blank).map_err(de::Error::custom)?;
        let mut flat = Flat::new(blank);
        for StoredTarget { ids, text, words } in &targets {
            let fits = |span: &WordSpan| {
                text.get(widen(&span.bytes)).is_some() && ids.get(widen(&span.tokens)).is_some()
            };
            if !words.iter().all(fits) {
                return Err(de::Error::custom("a word lies outside its text or its target"));
            }
            flat.push_checked(ids, text, words).map_err(de::Error::custom)?;
        }
        Ok(flat.finish())
    }
}
