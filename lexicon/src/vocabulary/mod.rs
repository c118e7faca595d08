//! Words spelled in token ids.

mod silence;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use silence::Silence;

use crate::marks::{WordMark, usual_delimiter};
use crate::options::TokenizerOptions;
use crate::symbols::is_disambiguation;
use crate::{ErrorKind, Label, Lexicon, ModelUnits, Result, SymbolTable, WordFault, WordProblems};

/// A lexicon in ids: the token and word tables, each word's pronunciations, and any optional
/// silence. Training graphs and decoding graphs are built from it.
///
/// No word has the id 0. It is immutable, and a clone shares the storage.
#[derive(Clone)]
pub struct Vocabulary {
    pub(crate) tokens: SymbolTable,
    pub(crate) blank: Label,
    pub(crate) words: SymbolTable,
    pub(crate) has_given_ids: bool,
    pub(crate) silence: Option<Silence>,
    pub(crate) frame_shift: Option<f64>,
    pub(crate) entries: Arc<Entries>,
}

/// One pronunciation of a word.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Spelling<'a> {
    /// At least one token, and no blank.
    pub tokens: &'a [Label],
    /// The natural log of its probability.
    pub score: f32,
}

#[derive(Default)]
pub(crate) struct Entries {
    /// Grouped by word, in the table's order.
    list: Vec<Entry>,
    /// In the lexicon's order.
    tokens: Vec<Label>,
    /// Where each word's group starts, and then where the last one ends.
    word_starts: Vec<usize>,
    left_out: WordProblems,
}

struct Entry {
    word: Label,
    score: f32,
    tokens: Range<usize>,
}

impl Vocabulary {
    /// Looks up the units of `lexicon` in `tokens`, and its words in `words`. Without `words`, the
    /// words are numbered by [`SymbolTable::of_words`].
    ///
    /// # Errors
    /// Fails if `blank`, a unit or a word is not in its table, a pronunciation contains the blank,
    /// or a word has the id 0.
    pub fn new(
        lexicon: &Lexicon,
        tokens: SymbolTable,
        blank: Label,
        words: Option<SymbolTable>,
    ) -> Result<Self> {
        let has_given_ids = words.is_some();
        let words = match words {
            Some(words) => words,
            None => SymbolTable::of_words(lexicon.iter().map(|entry| entry.word()))?,
        };
        let mut entries = Entries { left_out: lexicon.problems().clone(), ..Entries::default() };
        let mut ids = Vec::new();
        for entry in lexicon.iter() {
            let word = entry.word();
            let fail = |cause| Err(lexicon.error(entry, cause));
            ids.clear();
            for unit in entry.units() {
                match tokens.id(unit) {
                    Some(id) if id != blank => ids.push(id),
                    Some(_) => return fail(ErrorKind::BlankInText { symbol: unit.into() }),
                    None => {
                        return fail(ErrorKind::UnlistedUnit {
                            unit: unit.into(),
                            word: word.into(),
                        });
                    }
                }
            }
            match words.id(word) {
                Some(0) => return fail(ErrorKind::WordZero { word: word.into() }),
                Some(id) => entries.push(id, &ids, entry.probability().ln() as f32),
                None => return fail(ErrorKind::UnlistedWord { word: word.into() }),
            }
        }
        Ok(Self { has_given_ids, ..entries.finish(tokens, blank, words)? })
    }

    /// As [`new`](Self::new), with the classes and the blank of a model. If that has a word delimiter
    /// which no pronunciation uses, it becomes the optional silence, since the model writes it.
    ///
    /// # Errors
    /// Fails as [`new`](Self::new) and [`ModelUnits::classes`] do.
    #[doc(hidden)]
    pub fn for_model(
        lexicon: &Lexicon,
        units: &ModelUnits,
        words: Option<SymbolTable>,
        options: &TokenizerOptions,
    ) -> Result<Self> {
        let (tokens, blank) = units.classes(options)?;
        let respelled =
            options.normal_form().map(|form| lexicon.in_symbols_of(&tokens, form)).transpose()?;
        let vocabulary = Self::new(respelled.as_ref().unwrap_or(lexicon), tokens, blank, words)?;
        let unused = vocabulary.delimiter().filter(|id| !vocabulary.entries.tokens.contains(id));
        let silence =
            unused.map(|id| Silence::new(id, Silence::DEFAULT_PROBABILITY)).transpose()?;
        vocabulary.with_frame_shift(units.frame_shift()).with_silence(silence)
    }

    /// The token that parts words, such as `|`, if the table has one.
    #[doc(hidden)]
    pub fn delimiter(&self) -> Option<Label> {
        let has_no_pieces = WordMark::of(&self.tokens).is_ok_and(|mark| mark == WordMark::None);
        self.tokens.id(usual_delimiter(&self.tokens, self.blank).filter(|_| has_no_pieces)?)
    }

    /// The seconds from one frame of the model's scores to the next, if its files tell.
    #[doc(hidden)]
    pub fn frame_shift(&self) -> Option<f64> {
        self.frame_shift
    }

    /// Sets the [`frame_shift`](Self::frame_shift).
    #[must_use]
    #[doc(hidden)]
    pub fn with_frame_shift(self, frame_shift: Option<f64>) -> Self {
        Self { frame_shift, ..self }
    }

    /// Makes a vocabulary from pronunciations given as a word id, token ids and a log-probability.
    ///
    /// # Errors
    /// Fails if an id is not in its table, a word id is 0, a score is not finite, or a
    /// pronunciation is empty or contains the blank or a disambiguation symbol.
    #[doc(hidden)]
    pub fn from_ids<T: AsRef<[Label]>>(
        spellings: impl IntoIterator<Item = (Label, T, f32)>,
        tokens: SymbolTable,
        blank: Label,
        words: SymbolTable,
    ) -> Result<Self> {
        let mut entries = Entries::default();
        for (word, ids, score) in spellings {
            let Some(name) = words.symbol(word).filter(|_| word != 0) else {
                return Err(ErrorKind::UnlistedId { role: "the word", id: word }.into());
            };
            if ids.as_ref().is_empty() {
                return Err(ErrorKind::syntax("a word and its pronunciation", name).into());
            }
            if !score.is_finite() {
                return Err(ErrorKind::BadProbability { found: score.exp().to_string() }.into());
            }
            ids.as_ref().iter().try_for_each(|&id| check_token(&tokens, blank, "the token", id))?;
            entries.push(word, ids.as_ref(), score);
        }
        entries.finish(tokens, blank, words)
    }

    /// Sets or removes the optional silence.
    ///
    /// # Errors
    /// Fails if the silence token is not in the table, or is the blank or a disambiguation symbol.
    pub fn with_silence(self, silence: Option<Silence>) -> Result<Self> {
        if let Some(silence) = silence {
            check_token(&self.tokens, self.blank, "the silence", silence.token())?;
        }
        Ok(Self { silence, ..self })
    }

    /// Renumbers the words with another word table. Words that it lacks are dropped and reported.
    ///
    /// # Errors
    /// Fails if `words` gives the id 0 to a word that has a pronunciation.
    #[doc(hidden)]
    pub fn renumber(&self, words: SymbolTable) -> Result<(Self, WordProblems)> {
        let (mut entries, mut problems) = (Entries::default(), WordProblems::default());
        for (word, old) in self.words.iter().filter(|&(_, id)| self.spellings(id).len() > 0) {
            match words.id(word) {
                Some(0) => return Err(ErrorKind::WordZero { word: word.into() }.into()),
                Some(id) => self.spellings(old).for_each(|s| entries.push(id, s.tokens, s.score)),
                None => problems.push(word, None, WordFault::Unlisted),
            }
        }
        let renumbered = entries.finish(self.tokens.clone(), self.blank, words)?;
        Ok((renumbered.with_frame_shift(self.frame_shift).with_silence(self.silence)?, problems))
    }

    /// The classes of the model.
    pub fn tokens(&self) -> &SymbolTable {
        &self.tokens
    }

    /// The id of the blank among the tokens.
    pub fn blank(&self) -> Label {
        self.blank
    }

    /// The table of words, which may list some that have no pronunciation.
    pub fn words(&self) -> &SymbolTable {
        &self.words
    }

    /// Whether the caller supplied the word table, so that other files may refer to its ids.
    #[doc(hidden)]
    pub fn has_given_ids(&self) -> bool {
        self.has_given_ids
    }

    /// The [`problems`](Lexicon::problems) of the lexicon that [`new`](Self::new) was given.
    #[doc(hidden)]
    pub fn problems(&self) -> &WordProblems {
        &self.entries.left_out
    }

    /// The silence that may come at the start and after each word.
    pub fn silence(&self) -> Option<Silence> {
        self.silence
    }

    /// The pronunciations of `word`, in the lexicon's order. An unlisted id has none.
    #[inline]
    #[doc(hidden)]
    pub fn spellings(&self, word: Label) -> impl ExactSizeIterator<Item = Spelling<'_>> + Clone {
        let Entries { list, word_starts, .. } = &*self.entries;
        let group = self.words.position(word).map(|at| word_starts[at]..word_starts[at + 1]);
        list[group.unwrap_or(0..0)].iter().map(|entry| self.entries.spelling(entry))
    }

    /// Every pronunciation with its word, in the lexicon's order.
    #[doc(hidden)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Label, Spelling<'_>)> + Clone {
        let mut entries: Vec<&Entry> = self.entries.list.iter().collect();
        entries.sort_by_key(|entry| entry.tokens.start);
        entries.into_iter().map(|entry| (entry.word, self.entries.spelling(entry)))
    }
}

fn check_token(
    tokens: &SymbolTable,
    blank: Label,
    role: &'static str,
    id: Label,
) -> Result<(), ErrorKind> {
    match tokens.symbol(id) {
        None => Err(ErrorKind::UnlistedId { role, id }),
        Some(symbol) if id == blank || is_disambiguation(symbol) => {
            Err(ErrorKind::Reserved { role, symbol: symbol.into() })
        }
        Some(_) => Ok(()),
    }
}

impl Entries {
    pub(crate) fn push(&mut self, word: Label, tokens: &[Label], score: f32) {
        let start = self.tokens.len();
        self.tokens.extend_from_slice(tokens);
        self.list.push(Entry { word, score, tokens: start..self.tokens.len() });
    }

    #[inline]
    fn spelling(&self, entry: &Entry) -> Spelling<'_> {
        Spelling { tokens: &self.tokens[entry.tokens.clone()], score: entry.score }
    }

    /// Every word that was pushed must be in `words`.
    pub(crate) fn finish(
        mut self,
        tokens: SymbolTable,
        blank: Label,
        words: SymbolTable,
    ) -> Result<Vocabulary> {
        if tokens.symbol(blank).is_none() {
            return Err(ErrorKind::UnlistedId { role: "the blank", id: blank }.into());
        }
        self.list.sort_by_key(|entry| entry.word);
        let mut end = 0;
        self.word_starts.push(end);
        for (_, id) in words.iter() {
            end += self.list[end..].iter().take_while(|entry| entry.word == id).count();
            self.word_starts.push(end);
        }
        Ok(Vocabulary {
            tokens,
            blank,
            words,
            has_given_ids: true,
            silence: None,
            frame_shift: None,
            entries: self.into(),
        })
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary")
            .field("tokens", &self.tokens.len())
            .field("words", &self.words.len())
            .field("pronunciations", &self.entries.list.len())
            .field("silence", &self.silence)
            .finish()
    }
}
