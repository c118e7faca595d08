//! The vocabulary as a prefix tree of letters, with unigram look-ahead.

use std::ops::Range;

use super::alphabet::{Alphabet, Letter};
use super::prefix_tree::{KeyPrefix, Node, PrefixTree};
use super::spelling_model::{RecentLetters, SpellingModel};
use crate::lm::{UNKNOWN_WORD, WordId};
use crate::search::histories::LOWEST_SCORE;
use crate::search::{DecodeError, SearchWarning};
use crate::threads::check_interrupt_at;
use crate::{NgramLm, Ragged, Result};

/// The log-probability of a word that the user has listed and the model lacks: that of a rare word.
pub(super) const LISTED_WORD_SCORE: f32 = -13.0;

pub(super) struct Lexicon {
    pub(super) tree: PrefixTree<WordPrefix>,
    pub(super) spelling_model: SpellingModel,
    /// The model's id of each key of the tree.
    ids: Vec<WordId>,
}

pub(super) struct WordPrefix {
    /// The best unigram score of the words that start with it.
    pub(super) look_ahead: f32,
    /// Its score in the spelling model.
    pub(super) spelling_score: f32,
    words: Range<u32>,
}

impl Lexicon {
    pub(super) fn new<'a>(
        words: impl Iterator<Item = &'a str>,
        lm: &NgramLm,
        alphabet: &Alphabet,
        warnings: &mut Vec<SearchWarning>,
    ) -> Result<Self> {
        let (mut spellings, mut ids, mut unspellable) = (Ragged::default(), Vec::new(), None);
        for word in words {
            check_interrupt_at(ids.len());
            match alphabet.spell(word) {
                Ok(letters) if letters.is_empty() => {}
                Ok(letters) => {
                    spellings.push(letters)?;
                    ids.push(lm.id(word));
                }
                Err(letter) => {
                    unspellable.get_or_insert_with(|| (0, word.to_owned(), letter)).0 += 1
                }
            }
        }
        match (unspellable, ids.len()) {
            (Some((_, word, letter)), 0) => {
                return Err(DecodeError::NoSpellableWord { word, letter }.into());
            }
            (Some((count, word, letter)), kept) => {
                warnings.push(SearchWarning::UnspellableWords { count, kept, word, letter });
            }
            (None, _) => {}
        }
        let mut entries: Vec<(&[Letter], WordId)> = spellings.iter().zip(ids).collect();
        entries.sort_unstable();
        let (keys, ids): (Vec<_>, Vec<_>) = entries.into_iter().unzip();

        let unigram = |&id: &WordId| match id {
            UNKNOWN_WORD => LISTED_WORD_SCORE,
            _ => lm.query(&[id]).score,
        };
        let unigrams: Vec<f32> = ids.iter().map(unigram).collect();
        let spelling_model = SpellingModel::new(&keys, alphabet.num_letters());
        let tree = PrefixTree::new(&keys, |prefix: KeyPrefix<'_, WordPrefix>| {
            let spelling_score = prefix.parent.zip(prefix.symbols.split_last()).map_or(
                0.0,
                |(parent, (&letter, before))| {
                    parent.spelling_score + spelling_model.score(RecentLetters::of(before), letter)
                },
            );
            WordPrefix {
                look_ahead: unigrams[prefix.below].iter().copied().fold(LOWEST_SCORE, f32::max),
                spelling_score,
                words: prefix.equal.start as u32..prefix.equal.end as u32,
            }
        });
        Ok(Self { tree, spelling_model, ids })
    }

    /// The words that end at `node`. There are several if they differ only in case.
    #[inline]
    pub(super) fn words_at(&self, node: Node) -> &[WordId] {
        let words = self.tree.get(node).map_or(0..0, |prefix| prefix.words.clone());
        &self.ids[words.start as usize..words.end as usize]
    }
}
