//! Linear interpolation of two backoff models, as one backoff model.
//!
//! The result has the n-grams of both, each with the weighted mean of its two probabilities. Its backoff
//! weights make every history's probabilities sum to one.

use std::io::Write;

use super::lexis::{END, Lexis, START, UNKNOWN};
use super::options::Memory;
use super::record::{Key, Layout, MAX_ORDER, Record, with_limbs};
use super::sorted::{Sorted, Sorter};
use super::tape::Tape;
use super::writer::ArpaWriter;
use crate::lm::arpa::{self, htk};
use crate::lm::sink::{Ngram, NgramSink};
use crate::lm::{GrammarError, LmWarning, NgramLm, UNKNOWN_WORD, WordId};
use crate::{Place, Result};

/// Probabilities have about six digits, so what is left of 1 is noise below this.
const LEAST_REST: f64 = 1e-7;

struct Mixture<'a> {
    lexis: Lexis,
    layout: Layout,
    /// Each model with its weight, and its id of each word.
    members: [(&'a NgramLm, f64, Vec<WordId>); 2],
    /// The sum of the unigrams, which is not 1 if a model gives `<s>` a share.
    unigram_sum: f64,
}

/// Writes the model in which the first of `models` has `weight`, and gives any warning.
pub(crate) fn write_mixture(
    models: [&NgramLm; 2],
    weight: f64,
    memory: usize,
    out: &mut dyn Write,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<Option<LmWarning>> {
    let order = models[0].order().max(models[1].order());
    if !(weight > 0.0 && weight < 1.0) {
        return Err(GrammarError::BadShare(weight).into());
    } else if order > MAX_ORDER {
        return Err(GrammarError::BadOrder { order, most: MAX_ORDER }.into());
    }
    let mut lexis = Lexis::new();
    models.iter().flat_map(|lm| lm.words()).for_each(|word| _ = lexis.add(word));
    let members = [(models[0], weight), (models[1], 1.0 - weight)]
        .map(|(lm, weight)| (lm, weight, lexis.iter().map(|word| lm.id(word)).collect()));
    let (layout, ids) = (Layout::new(order, lexis.len()), UNKNOWN..lexis.len() as WordId);
    let mut mixture = Mixture { lexis, layout, members, unigram_sum: 1.0 };
    mixture.unigram_sum = ids.filter(|&id| id != START).map(|id| mixture.probability(&[id])).sum();
    with_limbs!(mixture.layout, write(&mixture, &Memory::new(memory), out, progress))?;

    let sizes = models.map(|lm| lm.num_words() - END as usize);
    let shared = sizes[0] + sizes[1] + END as usize + 1 - mixture.lexis.len();
    let words = sizes[0].min(sizes[1]);
    Ok((5 * shared < words).then_some(LmWarning::FewSharedWords { shared, words }))
}

fn write<const L: usize>(
    mixture: &Mixture<'_>,
    memory: &Memory,
    out: &mut dyn Write,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<()> {
    let (layout, (ngrams, counts)) = (&mixture.layout, mixture.union::<L>(memory, progress)?);
    let mut writer = ArpaWriter::start(out, progress, (layout, &mixture.lexis), &counts)?;
    for (order, own) in (1..).zip(&ngrams) {
        let mut backoffs = memory.sorter(0, 1);
        if let Some(longer) = ngrams.get(order) {
            mixture.add_backoffs(longer, order + 1, &mut backoffs)?;
        }
        writer.section(order, &backoffs.finish()?, |section| {
            let mut reader = own.read()?;
            while let Some(record) = reader.next_if(|_| true)? {
                section.push(record.key, record.probability())?;
            }
            Ok(())
        })?;
    }
    writer.finish()
}

impl Mixture<'_> {
    /// Of `ngram[0]` after the others, which go from the newest to the oldest. A model gives no share
    /// of its `<unk>` to a word that only the other has.
    fn probability(&self, ngram: &[WordId]) -> f64 {
        let term = |(lm, weight, ids): &(&NgramLm, f64, Vec<WordId>)| {
            let (len, mut own) = (ngram.len().min(lm.order()), [UNKNOWN_WORD; MAX_ORDER]);
            own.iter_mut().zip(ngram).for_each(|(own, &word)| *own = ids[word as usize]);
            let is_lacking = own[0] == UNKNOWN_WORD && ngram[0] != UNKNOWN;
            if is_lacking { 0.0 } else { weight * f64::from(lm.query(&own[..len]).score).exp() }
        };
        let mean: f64 = self.members.iter().map(term).sum();
        match ngram {
            [START] => 1.0,
            [_] => mean / self.unigram_sum,
            _ => mean,
        }
    }

    fn probability_of<const L: usize>(&self, key: &Key<L>, order: usize) -> f64 {
        let mut ngram = [self.layout.word(key); MAX_ORDER];
        ngram[1..]
            .iter_mut()
            .zip(self.layout.history(key, order))
            .for_each(|(slot, word)| *slot = word);
        self.probability(&ngram[..order])
    }

    /// The n-grams of each order with their probabilities, and their numbers. Each comes with its prefix
    /// and its suffix, which a pruned model may lack.
    fn union<const L: usize>(
        &self,
        memory: &Memory,
        progress: &mut dyn FnMut(&str, f64),
    ) -> Result<(Vec<Sorted<L>>, Vec<u64>)> {
        let order = self.layout.order();
        let sorters = (0..order).map(|_| memory.sorter(0, order)).collect();
        let mut listed = Listed { mixture: self, sorters, ids: Vec::new() };
        for (lm, ..) in self.members.iter() {
            let (input, encoding) = lm.listing()?;
            arpa::list_into(input, encoding, &mut listed, |done| {
                progress("listing n-grams", done)
            })?;
        }
        let (mut sorters, mut ngrams, mut counts) = (listed.sorters, Vec::new(), Vec::new());
        for word in UNKNOWN..self.lexis.len() as WordId {
            sorters[0].push(Record { key: self.layout.key([], word), value: 0 })?;
        }
        while let Some(sorter) = sorters.pop() {
            let (order, keys) = (sorters.len() + 1, sorter.finish()?);
            progress("interpolating", ngrams.len() as f64 / self.layout.order() as f64);
            let (mut reader, mut scored, mut count) = (keys.read()?, Tape::new(&memory.tapes), 0);
            while let Some(Record { key, .. }) = reader.next_if(|_| true)? {
                if let Some(shorter) = sorters.last_mut() {
                    shorter.push(Record { key: self.layout.prefix(&key, order), value: 0 })?;
                    shorter.push(Record { key: self.layout.suffix(key, order), value: 0 })?;
                }
                scored.push(Record::of_probability(key, self.probability_of(&key, order)))?;
                count += 1;
            }
            ngrams.insert(0, Sorted::of_tape(scored)?);
            counts.insert(0, count);
        }
        Ok((ngrams, counts))
    }

    /// What a history leaves for other words, divided by what the shorter history gives those.
    fn add_backoffs<const L: usize>(
        &self,
        ngrams: &Sorted<L>,
        order: usize,
        backoffs: &mut Sorter<L>,
    ) -> Result<()> {
        let (mut reader, mut group) = (ngrams.read()?, Vec::new());
        while reader.next_history(&self.layout, &mut group)? {
            let own: f64 = group.iter().map(Record::probability).sum();
            let shorter: f64 = group.iter().map(|it| self.probability_of(&it.key, order - 1)).sum();
            let backoff = (1.0 - own).max(LEAST_REST) / (1.0 - shorter).max(LEAST_REST);
            backoffs
                .push(Record::of_probability(self.layout.prefix(&group[0].key, order), backoff))?;
        }
        Ok(())
    }
}

/// Gathers the keys of a file's n-grams.
struct Listed<'a, const L: usize> {
    mixture: &'a Mixture<'a>,
    sorters: Vec<Sorter<L>>,
    ids: Vec<WordId>,
}

impl<const L: usize> NgramSink for Listed<'_, L> {
    fn push(&mut self, ngram: &Ngram<'_>, _: impl Fn() -> Place) -> Result<()> {
        let Mixture { lexis, layout, .. } = self.mixture;
        let id = |word| match word {
            htk::ENTER => lexis.id(word).or(Some(START)),
            htk::EXIT => lexis.id(word).or(Some(END)),
            _ => lexis
                .id(word)
                .or_else(|| lexis.id(&htk::unescape(word, encoding_rs::UTF_8, true).ok()??)),
        };
        self.ids.clear();
        self.ids.extend(ngram.words().map_while(id));
        // The models have dropped the n-grams of unlisted words, and no sentence starts or ends twice.
        match (&self.ids[..], self.sorters.get_mut(ngram.order - 1)) {
            ([history @ .., word], Some(sorter))
                if self.ids.len() == ngram.order
                    && !self.ids[1..].contains(&START)
                    && !history.contains(&END) =>
            {
                sorter.push(Record {
                    key: layout.key(history.iter().rev().copied(), *word),
                    value: 0,
                })
            }
            _ => Ok(()),
        }
    }

    fn end_section(&mut self) -> Result<()> {
        Ok(())
    }
}
