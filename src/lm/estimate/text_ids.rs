//! From the lines of a text to the ids of its words.

use ctcgraph_lexicon::is_tag;
use foldhash::HashMap;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::lexis::{END, Lexis};
use super::tape::{Budget, Tape};
use crate::lm::text::{Blocks, UNSPELLED};
use crate::lm::{GrammarError, LmText, WordId};
use crate::{Place, Result, TextError, Tokenizer};

/// Counts have 32 bits.
const MAX_WORDS: u64 = u32::MAX as u64;
const WORDS_PER_TASK: usize = 1024;

pub(super) struct TextIds {
    blocks: Blocks,
    pub(super) lexis: Lexis,
    /// Each sentence ends with `END`.
    pub(super) ids: Tape<WordId>,
    pub(super) len: u64,
    /// The words that the tokenizer cannot spell.
    pub(super) unspelled: IndexSet<String>,
}

/// A block's words, numbered from 1 within the block, with 0 after each sentence.
struct Numbered {
    words: Vec<Box<str>>,
    numbers: Vec<WordId>,
    unspelled: Vec<String>,
}

fn number(text: &str, unspelled: Vec<String>) -> Numbered {
    let mut known: HashMap<&str, WordId> = HashMap::default();
    let (mut words, mut numbers) = (Vec::new(), Vec::with_capacity(text.len() / 4));
    for line in text.lines() {
        for word in line.split_ascii_whitespace() {
            numbers.push(*known.entry(word).or_insert_with(|| {
                words.push(word.into());
                words.len() as WordId
            }));
        }
        numbers.extend(numbers.last().is_some_and(|&last| last != 0).then_some(0));
    }
    Numbered { words, numbers, unspelled }
}

impl TextIds {
    pub(super) fn new(how: LmText, budget: &Budget) -> Self {
        let (blocks, lexis, ids) = (Blocks::new(how), Lexis::new(), Tape::new(budget));
        Self { blocks, lexis, ids, len: 0, unspelled: IndexSet::new() }
    }

    pub(super) fn add(
        &mut self,
        line: &str,
        starts_paragraph: bool,
        place: impl FnOnce() -> Place,
    ) -> Result<()> {
        if self.blocks.push(line, starts_paragraph, place)? { self.number_blocks() } else { Ok(()) }
    }

    /// Ends the text, and says of each word whether it cannot be spelled.
    pub(super) fn close(&mut self) -> Result<Vec<bool>> {
        self.blocks.close();
        self.number_blocks()?;
        self.ids.flush()?;
        if self.len == 0 {
            return Err(GrammarError::EmptyText.into());
        }
        let words: Vec<&str> = self.lexis.iter().collect();
        let Some(tokenizer) = self.blocks.how.speller().map(Tokenizer::lenient) else {
            return Ok(words.iter().map(|&word| word == UNSPELLED).collect());
        };
        let is_spelled = |word: &&str| match is_tag(word) {
            true => tokenizer.table().id(word).is_some(),
            false => tokenizer.encode(&[word]).is_ok_and(|(_, lacking)| lacking.is_empty()),
        };
        let each = words.par_iter().with_min_len(WORDS_PER_TASK).enumerate();
        let is_unspelled: Vec<_> =
            each.map(|(id, word)| id > END as usize && !is_spelled(word)).collect();
        let unspelled = words.iter().zip(&is_unspelled).filter(|&(_, &is)| is);
        self.unspelled.extend(unspelled.map(|(&word, _)| word.into()));
        Ok(is_unspelled)
    }

    fn number_blocks(&mut self) -> Result<()> {
        for Numbered { words, numbers, unspelled } in self.blocks.take(number)? {
            let ids: Vec<_> =
                [END].into_iter().chain(words.iter().map(|word| self.lexis.add(word))).collect();
            numbers.iter().try_for_each(|&number| self.ids.push(ids[number as usize]))?;
            self.unspelled.extend(unspelled);
            self.len += numbers.len() as u64;
        }
        match self.len {
            ..=MAX_WORDS => Ok(()),
            _ => Err(TextError::beyond("the text", MAX_WORDS as usize, "words").into()),
        }
    }
}
