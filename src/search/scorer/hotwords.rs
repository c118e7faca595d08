//! Contextual biasing: phrases that earn a bonus.
//!
//! A phrase earns its weight when its last word ends. Until then, the part that has been spelled
//! earns a provisional bonus, which keeps it in the beam and counts for nothing else.

use super::alphabet::{Alphabet, BOUNDARY, Letter};
use super::options::{Hotword, LmOptions};
use super::prefix_tree::{KeyPrefix, Node, OUTSIDE, PrefixTree, ROOT};
use crate::Result;
use crate::search::{DecodeError, SearchWarning};

/// A provisional bonus is at most so many times the beam. More would let a heavy hotword be spelled
/// over any speech.
const MAX_PROVISIONAL_BEAMS: f32 = 2.0;

/// A tree of the words' letters, and an Aho-Corasick automaton of the phrases. The automaton's
/// symbols are the nodes at which words end.
#[derive(Clone)]
pub(super) struct Hotwords {
    pub(super) words: PrefixTree<HotPrefix>,
    phrases: PrefixTree<f32>,
    matches: Vec<PhraseMatch>,
    /// Of all provisional ones.
    pub(super) largest_bonus: f32,
}

#[derive(Clone)]
pub(super) struct HotPrefix {
    pub(super) provisional: f32,
    /// Whether it is a word of a phrase with a positive weight.
    pub(super) is_favoured_word: bool,
}

#[derive(Clone)]
struct PhraseMatch {
    /// The longest proper suffix that starts a phrase.
    fallback: Node,
    /// The sum of the weights of the phrases that end here.
    weight: f32,
}

type Phrase = (Vec<Vec<Letter>>, f32);

impl Hotwords {
    pub(super) fn new(
        options: &LmOptions,
        alphabet: &Alphabet,
        warnings: &mut Vec<SearchWarning>,
    ) -> Result<Self, DecodeError> {
        let mut phrases = Vec::new();
        for Hotword { phrase, weight } in &options.hotwords {
            let weight = weight.unwrap_or(options.hotword_weight);
            super::options::check_weight("the weight of a hotword", weight)?;
            match spell(phrase, alphabet) {
                Ok(words) if words.is_empty() => warnings.push(SearchWarning::EmptyHotword),
                Ok(words) => phrases.push((words, weight)),
                Err(letter) => {
                    warnings
                        .push(SearchWarning::UnspellableHotword { phrase: phrase.clone(), letter });
                }
            }
        }
        Ok(Self::of_phrases(&phrases, MAX_PROVISIONAL_BEAMS * options.beam_width()))
    }

    fn of_phrases(phrases: &[Phrase], max_provisional: f32) -> Self {
        let share_of_a_word =
            |(words, weight): &'_ Phrase| weight.min(max_provisional) / words.len() as f32;
        let words =
            phrases.iter().flat_map(|p| p.0.iter().map(|word| (&word[..], share_of_a_word(p))));
        let (keys, shares) = sorted(words);
        let words = PrefixTree::new(&keys, |prefix| HotPrefix {
            provisional: provisional(&prefix, &keys, &shares),
            is_favoured_word: shares[prefix.equal].iter().any(|&share| share > 0.0),
        });

        let as_nodes = |(phrase, _): &Phrase| phrase.iter().map(|word| words.find(word)).collect();
        let symbols: Vec<Vec<Node>> = phrases.iter().map(as_nodes).collect();
        let (keys, weights) = sorted(symbols.iter().zip(phrases).map(|(key, p)| (&key[..], p.1)));
        let bounded: Vec<_> = weights.iter().map(|weight| weight.min(max_provisional)).collect();
        let mut matches = Vec::new();
        let phrases = PrefixTree::new(&keys, |prefix: KeyPrefix<'_, f32>| {
            // A phrase that is listed twice earns its last weight once.
            let weight = weights[prefix.equal.clone()].last().copied().unwrap_or(0.0);
            matches.push(PhraseMatch { fallback: ROOT, weight });
            provisional(
                &KeyPrefix { below: prefix.equal.end..prefix.below.end, ..prefix },
                &keys,
                &bounded,
            )
        });
        let edges: Vec<_> = phrases.edges().collect();
        let largest_bonus = bounded.iter().copied().fold(0.0, f32::max);
        let mut hotwords = Self { words, phrases, matches, largest_bonus };
        // A fallback is nearer to the root, and so is complete before it is needed.
        for (node, (parent, word)) in (1..).zip(edges).filter(|&(_, (parent, _))| parent != ROOT) {
            let (fallback, shorter) =
                hotwords.end_word(hotwords.matches[parent as usize].fallback, word);
            hotwords.matches[node] =
                PhraseMatch { fallback, weight: hotwords.matches[node].weight + shorter };
        }
        hotwords
    }

    /// The automaton's state after the word that ends at `word`, and the weight that it earns.
    #[inline]
    pub(super) fn end_word(&self, mut phrase: Node, word: Node) -> (Node, f32) {
        if word == OUTSIDE {
            return (ROOT, 0.0);
        }
        loop {
            match (self.phrases.child(phrase, word), phrase) {
                (OUTSIDE, ROOT) => return (ROOT, 0.0),
                (OUTSIDE, _) => phrase = self.matches[phrase as usize].fallback,
                (next, _) => return (next, self.matches[next as usize].weight),
            }
        }
    }

    #[inline]
    pub(super) fn provisional_bonus(&self, phrase: Node, word: Node) -> f32 {
        self.words.get(word).map_or(0.0, |word| self.phrases[phrase] + word.provisional)
    }
}

/// Each letter of an unspaced script is a word here, so a phrase matches however the language
/// model splits it.
fn spell(phrase: &str, alphabet: &Alphabet) -> Result<Vec<Vec<Letter>>, char> {
    let mut words = Vec::new();
    for word in phrase.split_whitespace() {
        let are_joined =
            |&a: &Letter, &b: &Letter| !alphabet.is_unspaced(a) && !alphabet.is_unspaced(b);
        for part in alphabet.spell(word)?.split(|&letter| letter == BOUNDARY) {
            words.extend(part.chunk_by(are_joined).map(Vec::from));
        }
    }
    Ok(words)
}

fn sorted<'a>(entries: impl Iterator<Item = (&'a [u32], f32)>) -> (Vec<&'a [u32]>, Vec<f32>) {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|&(key, _)| key);
    entries.into_iter().unzip()
}

/// The most that a key has earned, in proportion to how much of it the prefix spells.
fn provisional<V>(prefix: &KeyPrefix<'_, V>, keys: &[&[u32]], weights: &[f32]) -> f32 {
    let earned = |key: usize| weights[key] * prefix.symbols.len() as f32 / keys[key].len() as f32;
    prefix.below.clone().map(earned).fold(0.0, f32::max)
}
