//! A sentence as a chain of tokens, in which a wildcard is a kind of blank.

use std::ops::Range;

use super::costs::{GAP_COST, INSERTION_COST, WILDCARD_COST};
use super::unspaced;
use crate::{DecodeError, Label, SymbolTable, TokenIds, Tokenizer, Vocabulary, WILDCARD, Word};

/// Punctuation that is read aloud.
const SPOKEN_MARKS: [char; 6] = ['&', '%', '@', '#', '§', '‰'];
/// About as many letters as one digit can take when it is spelled out, as in "seven hundred".
const LETTERS_PER_DIGIT: usize = 10;
/// The same for a symbol, as in "dollars".
const LETTERS_PER_SYMBOL: usize = 6;

/// The classes of the model, by their roles.
pub(super) struct Units<'a> {
    pub(super) table: &'a SymbolTable,
    pub(super) blank: Label,
    /// The word delimiter or the optional silence, which is not speech.
    pub(super) separator: Option<Label>,
    vocabulary: Option<&'a Vocabulary>,
}

impl<'a> Units<'a> {
    pub(super) fn new(tokenizer: &'a Tokenizer) -> Self {
        let vocabulary = tokenizer.vocabulary();
        let table = vocabulary.map_or(tokenizer.table(), Vocabulary::tokens);
        let silence = vocabulary.and_then(Vocabulary::silence).map(|silence| silence.token());
        let usual = || vocabulary.and_then(Vocabulary::delimiter).or(table.id("▁"));
        let blank = vocabulary.map_or(tokenizer.blank(), Vocabulary::blank);
        Self {
            table,
            blank,
            separator: tokenizer.delimiter().or(silence).or_else(usual),
            vocabulary,
        }
    }

    pub(super) fn mismatch(&self, found: usize) -> DecodeError {
        DecodeError::WrongClasses { found, expected: self.table.num_classes() }
    }

    /// The tokens of an id, which for a word are those of its first pronunciation.
    pub(super) fn spell<'b>(&'b self, id: &'b Label) -> &'b [Label] {
        let vocabulary = self.vocabulary.filter(|_| *id != WILDCARD);
        let spelling = vocabulary.and_then(|vocabulary| vocabulary.spellings(*id).next());
        spelling.map_or(std::slice::from_ref(id), |spelling| spelling.tokens)
    }
}

/// Text that the model cannot spell, and that stands for some speech.
#[derive(Clone, Copy)]
struct Wildcard {
    /// How much speech it may take at the edge of a sentence, in bytes of text.
    reach: usize,
    /// The cost of each frame of its speech.
    cost: f32,
}

impl Wildcard {
    const STAR: Self = Self { reach: usize::MAX, cost: GAP_COST + 0.001 };

    fn of(word: &str) -> Self {
        let digits = word.matches(char::is_numeric).count();
        let reach = word.len() + LETTERS_PER_SYMBOL + digits * LETTERS_PER_DIGIT;
        Self { reach, cost: WILDCARD_COST }
    }

    /// That of a word which gave no token, if it is spoken.
    fn of_marks(word: &str) -> Option<Self> {
        let spoken = || word.contains(SPOKEN_MARKS).then(|| Self::of(word));
        word.contains('*').then_some(Self::STAR).or_else(spoken)
    }
}

/// A token, and the blank after it.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) token: Label,
    /// Whether it equals the token before, so that a blank must part them.
    pub(super) repeats: bool,
    /// The most that a frame costs in the blank.
    pub(super) blank_cost: f32,
}

/// A part of a word. Token `i` has the state `2i + 1`, and the blanks around it the even states.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) state: usize,
    pub(super) is_wildcard: bool,
}

#[derive(Default)]
pub(super) struct Sentence<'a> {
    /// There is no separator at either end.
    pub(super) slots: Vec<Slot>,
    pub(super) pieces: Vec<Piece>,
    /// Each word's text and its pieces.
    pub(super) words: Vec<(&'a str, Range<usize>)>,
    /// The reach of the wildcards before the first token, and after the last.
    pub(super) leading_reach: usize,
    pub(super) trailing_reach: usize,
}

impl<'a> Sentence<'a> {
    pub(super) fn new(units: &Units<'_>, all: &'a TokenIds, index: usize) -> Self {
        let (ids, mut sentence) = (&all[index], Self::default());
        // Separators wait for the next token, so that those at the end are dropped.
        let (mut pending, mut done) = (Vec::new(), 0);
        for Word { text, tokens, .. } in all.words(index) {
            pending.extend(ids[done..tokens.start].iter().map(|&id| Pending::Separator(id)));
            done = tokens.end;
            let first = sentence.pieces.len();
            if let Some(wildcard) = Wildcard::of_marks(text).filter(|_| tokens.is_empty()) {
                pending.push(sentence.reserve(wildcard));
            }
            for &token in ids[tokens].iter().flat_map(|id| units.spell(id)) {
                match token {
                    WILDCARD => pending.push(sentence.reserve(Wildcard::of(text))),
                    _ if Some(token) == units.separator => pending.push(Pending::Separator(token)),
                    _ => {
                        sentence.flush(&mut pending);
                        sentence.push_slot(token);
                        let state = 2 * sentence.slots.len() - 1;
                        sentence.pieces.push(Piece { state, is_wildcard: false });
                    }
                }
            }
            sentence.words.push((text, first..sentence.pieces.len()));
        }
        sentence.trailing_reach = sentence.put_at_edge(&pending);
        if unspaced::needs_cutting(sentence.words.iter().map(|&(text, _)| text)) {
            let symbol = |piece: usize| {
                let piece = Some(sentence.pieces[piece]).filter(|piece| !piece.is_wildcard)?;
                units.table.symbol(sentence.slots[piece.state / 2].token)
            };
            let words = sentence
                .words
                .iter()
                .flat_map(|(text, pieces)| unspaced::cut(text, pieces.clone(), symbol));
            sentence.words = words.collect();
        }
        sentence
    }

    /// The number of bytes in its words, with a space after each.
    pub(super) fn text_len(&self) -> usize {
        self.words.iter().map(|(text, _)| text.len() + 1).sum()
    }

    fn reserve(&mut self, wildcard: Wildcard) -> Pending {
        self.pieces.push(Piece { state: 0, is_wildcard: true });
        Pending::Wildcard { wildcard, piece: self.pieces.len() - 1 }
    }

    fn push_slot(&mut self, token: Label) {
        let repeats = self.slots.last().is_some_and(|last| last.token == token);
        self.slots.push(Slot { token, repeats, blank_cost: INSERTION_COST });
    }

    /// Adds what lies before a token.
    fn flush(&mut self, pending: &mut Vec<Pending>) {
        if self.slots.is_empty() {
            self.leading_reach = self.put_at_edge(pending);
            return pending.clear();
        }
        for each in pending.drain(..) {
            match each {
                Pending::Separator(token) => self.push_slot(token),
                Pending::Wildcard { wildcard, piece } => {
                    let last = self.slots.len() - 1;
                    self.slots[last].blank_cost = self.slots[last].blank_cost.min(wildcard.cost);
                    self.pieces[piece].state = 2 * self.slots.len();
                }
            }
        }
    }

    /// Puts the wildcards outside the chain so far, and gives their reach.
    fn put_at_edge(&mut self, pending: &[Pending]) -> usize {
        let mut reach = 0_usize;
        for each in pending {
            if let &Pending::Wildcard { wildcard, piece } = each {
                self.pieces[piece].state = 2 * self.slots.len();
                reach = reach.saturating_add(wildcard.reach);
            }
        }
        reach
    }
}

enum Pending {
    Separator(Label),
    Wildcard { wildcard: Wildcard, piece: usize },
}
