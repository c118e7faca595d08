//! Reads an ARPA file into hash tables.

use std::f32::consts::LN_10;

use encoding_rs::Encoding;

use super::words::Words;
use super::{Model, Ngrams, Vocabulary};
use crate::lm::arpa::{Reader, htk};
use crate::lm::fields::fields;
use crate::lm::probing::{Probing, Table, extended_key};
use crate::lm::sink::{Ngram, NgramSink};
use crate::lm::store::{MISSING_UNKNOWN_LOG10, UNKNOWN_WORD, Weights, WordId};
use crate::lm::{DropCause, Dropped, LmWarning};
use crate::{Input, Place, Result};

/// This many n-grams wait for their prefetched entries before they are inserted.
const BATCH: usize = 32;
/// A table grows by this factor, up to the count in the header. So a true count costs little
/// rehashing, and a false one little memory.
const GROWTH: usize = 16;

pub(super) fn read(
    input: Input,
    encoding: &'static Encoding,
    progress: impl FnMut(f64),
) -> Result<Model> {
    let reader = Reader::open(input, encoding)?;
    let encoding = reader.encoding();
    let mut builder = Builder::new(reader.counts().to_vec())?;
    let positive = reader.read_into(&mut builder, usize::MAX, progress)?;
    builder.finish(encoding, positive)
}

struct Builder {
    announced: Vec<u64>,
    words: Words,
    /// `None` for an `<unk>` that has not been read.
    unigrams: Vec<Option<Weights>>,
    /// From bigrams up to the order that is being read.
    tables: Vec<Table<Vec<u8>>>,
    /// Of the last table.
    len: usize,
    capacity: usize,
    /// The words of the last n-gram, oldest first.
    ids: Vec<WordId>,
    /// The text of that n-gram's history, which the next one mostly shares. It is empty if that failed.
    history: String,
    pending: Vec<PendingNgram>,
    lists_every_history: bool,
    dropped: Vec<Dropped>,
}

struct PendingNgram {
    key: u64,
    /// Unless the last n-gram had that history too.
    history_key: Option<u64>,
    weights: Weights,
}

fn key_of(oldest_first: &[WordId]) -> u64 {
    let mut words = oldest_first.iter().rev().copied();
    let newest = words.next().map_or(0, u64::from);
    words.fold(newest, extended_key)
}

impl Builder {
    fn new(announced: Vec<u64>) -> Result<Self> {
        let mut words = Words::default();
        words.push("<unk>")?;
        Ok(Self {
            announced,
            words,
            unigrams: vec![None],
            tables: Vec::new(),
            len: 0,
            capacity: 0,
            ids: Vec::new(),
            history: String::new(),
            pending: Vec::new(),
            lists_every_history: true,
            dropped: Vec::new(),
        })
    }

    /// SRILM and CMU's toolkit may write the unknown word in capitals.
    fn id(words: &Words, word: &str) -> Option<WordId> {
        words.id(word).or_else(|| (word == "<UNK>").then_some(UNKNOWN_WORD))
    }

    fn push_unigram(&mut self, word: &str, weights: Weights) -> Result<()> {
        let Some(id) = Self::id(&self.words, word) else {
            self.unigrams.push(Some(weights));
            return self.words.push(word).map(drop);
        };
        match &mut self.unigrams[id as usize] {
            Some(first) => {
                first.score = first.score.max(weights.score);
                Dropped::count(&mut self.dropped, DropCause::Repeated, || None);
            }
            unknown => *unknown = Some(weights),
        }
        Ok(())
    }

    /// Sets `ids`, unless a word is not in the vocabulary. Says whether the history is a new one.
    fn look_up(&mut self, ngram: &Ngram<'_>) -> Option<bool> {
        self.ids[ngram.order - 1] = Self::id(&self.words, ngram.word)?;
        if ngram.history == self.history {
            return Some(false);
        }
        self.history.clear();
        for (id, word) in self.ids.iter_mut().zip(fields(ngram.history)) {
            *id = Self::id(&self.words, word)?;
        }
        self.history.push_str(ngram.history);
        Some(true)
    }

    fn insert_pending(&mut self) {
        let announced = self.announced[self.tables.len()];
        let Some((table, shorter)) = self.tables.split_last_mut() else { return };
        let needed = self.len + self.pending.len();
        if needed > self.capacity {
            let announced = usize::try_from(announced).unwrap_or(usize::MAX);
            let steps = std::iter::successors(Some(announced), |step| Some(step / GROWTH));
            self.capacity = steps.take_while(|&step| step >= needed).last().unwrap_or(2 * needed);
            table.grow(self.capacity);
        }
        for PendingNgram { key, history_key, weights } in self.pending.drain(..) {
            match table.insert(key, weights) {
                true => self.len += 1,
                false => Dropped::count(&mut self.dropped, DropCause::Repeated, || None),
            }
            let history = shorter.last().zip(history_key);
            self.lists_every_history &= history.is_none_or(|(table, key)| table.get(key).is_some());
        }
    }

    /// The vocabulary with HTK's markers and escapes replaced.
    fn plain_words(words: Words, encoding: &'static Encoding) -> Result<Words> {
        let is_htk_model = [htk::ENTER, htk::EXIT].iter().any(|word| words.id(word).is_some());
        if !is_htk_model && !words.iter().any(|word| word.contains('\\')) {
            return Ok(words);
        }
        let mut plain = Words::default();
        for word in words.iter() {
            match word {
                htk::ENTER if words.id("<s>").is_none() => plain.push("<s>"),
                htk::EXIT if words.id("</s>").is_none() => plain.push("</s>"),
                _ => plain
                    .push(htk::unescape(word, encoding, is_htk_model)?.as_deref().unwrap_or(word)),
            }?;
        }
        Ok(plain)
    }

    fn finish(self, encoding: &'static Encoding, positive: Option<LmWarning>) -> Result<Model> {
        let missing = Weights { score: MISSING_UNKNOWN_LOG10 * LN_10, backoff: 0.0 };
        let unigrams = self.unigrams.iter().map(|weights| weights.unwrap_or(missing));
        let unigrams = unigrams.flat_map(|weights| [weights.score, weights.backoff]);
        let unigrams = Table::new(unigrams.flat_map(f32::to_le_bytes).collect(), 8);
        let tables = self.tables.into_iter().map(Table::freeze).collect();
        Ok(Model {
            order: self.announced.len(),
            words: Vocabulary::Own(Self::plain_words(self.words, encoding)?),
            mapped: None,
            source: None,
            ngrams: Ngrams::Probing(Probing { unigrams, tables, is_from_kenlm: false }),
            lists_every_history: self.lists_every_history,
            warnings: self.dropped.into_iter().map(LmWarning::Dropped).chain(positive).collect(),
        })
    }
}

impl NgramSink for Builder {
    fn push(&mut self, ngram: &Ngram<'_>, place: impl Fn() -> Place) -> Result<()> {
        let weights = Weights { score: ngram.score, backoff: ngram.backoff };
        if ngram.order == 1 {
            return self.push_unigram(ngram.word, weights);
        }
        let Some(is_new_history) = self.look_up(ngram) else {
            let first = || Some((ngram.text(), place()));
            Dropped::count(&mut self.dropped, DropCause::NoUnigram, first);
            return Ok(());
        };
        let key = key_of(&self.ids);
        let history_key = is_new_history.then(|| key_of(&self.ids[..ngram.order - 1]));
        for (table, key) in self.tables.iter().rev().zip([key].into_iter().chain(history_key)) {
            table.prefetch(key);
        }
        self.pending.push(PendingNgram { key, history_key, weights });
        if self.pending.len() == BATCH {
            self.insert_pending();
        }
        Ok(())
    }

    fn end_section(&mut self) -> Result<()> {
        self.insert_pending();
        let next_order = self.tables.len() + 2;
        if next_order <= self.announced.len() {
            self.tables.push(Table::with_capacity(0, next_order < self.announced.len()));
            self.ids.resize(next_order, UNKNOWN_WORD);
            (self.len, self.capacity) = (0, 0);
        }
        Ok(())
    }
}
