//! N-grams to states and arcs.

use encoding_rs::Encoding;
use foldhash::HashMap;

use super::htk;
use crate::fsa::Size;
use crate::lm::dropped::{DropCause, Dropped};
use crate::lm::fields::fields;
use crate::lm::sink::{Ngram, NgramSink};
use crate::lm::{Grammar, GrammarError};
use crate::{
    Arc, EPSILON, Error, Fsa, Label, NOT_FINAL, Place, Ragged, Result, StateId, SymbolTable,
    TextError,
};

/// The state of the history `<s>`, and that of the empty history.
const START: StateId = 0;
const EMPTY: StateId = 1;

/// Special ids, above those of all words.
const SENTENCE_START: Label = Label::MAX - 1;
const SENTENCE_END: Label = Label::MAX - 2;
const UNKNOWN: Label = Label::MAX - 3;

/// Looks up an LM word's id in a table. `None` drops the word.
pub(crate) type LookUp<'a> = &'a mut dyn FnMut(&str) -> Result<Option<Label>>;

/// An n-gram as an arc. It is smaller than an [`Arc`] with its source.
#[derive(Clone, Copy)]
struct NgramArc {
    source: StateId,
    word: Label,
    next: StateId,
    score: f32,
}

/// The unigram of one of HTK's markers, which is a word if the model has `<s>` or `</s>` too.
struct DeferredUnigram {
    ngram: Ngram<'static>,
    place: Place,
}

pub(super) struct Model<'a> {
    top_order: usize,
    given_words: Option<SymbolTable>,
    look_up: LookUp<'a>,
    /// The words seen so far.
    ids: HashMap<Box<str>, Label>,
    /// The same for HTK's markers and escaped words, which stand for others.
    aliases: HashMap<Box<str>, Option<Label>>,
    /// Kept until all unigrams have been read.
    deferred: Vec<DeferredUnigram>,
    encoding: &'static Encoding,
    /// The state of each history, keyed by the state of its prefix and by its last word.
    histories: HashMap<(StateId, Label), StateId>,
    /// For each state, its backoff state (that of its longest proper suffix) and its backoff
    /// weight.
    backoffs: Vec<(StateId, f32)>,
    final_scores: Vec<f32>,
    steps: Vec<NgramArc>,
    /// A cache, since consecutive n-grams mostly share their history.
    last_history: (String, Result<StateId, DropCause>),
    has_start: bool,
    has_end: bool,
    /// The first LM word that the given table lacks, and whether any LM word was kept.
    unknown_word: Option<String>,
    has_words: bool,
    dropped: Vec<Dropped>,
}

impl<'a> Model<'a> {
    pub(super) fn new(
        top_order: usize,
        given_words: Option<SymbolTable>,
        look_up: LookUp<'a>,
        encoding: &'static Encoding,
    ) -> Self {
        let markers = [("<s>", SENTENCE_START), ("</s>", SENTENCE_END)];
        Self {
            top_order,
            ids: markers.into_iter().map(|(word, id)| (word.into(), id)).collect(),
            aliases: HashMap::default(),
            deferred: Vec::new(),
            encoding,
            given_words,
            look_up,
            histories: HashMap::default(),
            backoffs: vec![(EMPTY, 0.0), (EMPTY, NOT_FINAL)],
            final_scores: vec![NOT_FINAL; 2],
            steps: Vec::new(),
            last_history: (String::new(), Ok(EMPTY)),
            has_start: false,
            has_end: false,
            unknown_word: None,
            has_words: false,
            dropped: Vec::new(),
        }
    }

    fn take(&mut self, ngram: &Ngram<'_>, place: impl Fn() -> Place) -> Result<()> {
        let at_line = |error: Error| error.map_place(|_| place());
        if self.last_history.0 != ngram.history {
            self.last_history.1 = self.find_history(ngram.history).map_err(at_line)?;
            ngram.history.clone_into(&mut self.last_history.0);
        }
        let cause = match (self.last_history.1, self.id(ngram.word).map_err(at_line)?) {
            (_, Some(SENTENCE_START)) if ngram.order > 1 => DropCause::MisplacedMarker,
            (Ok(source), Some(word)) => return self.add(source, word, ngram).map_err(at_line),
            (_, None) => DropCause::UnknownWord,
            (Err(cause), _) => cause,
        };
        Dropped::count(&mut self.dropped, cause, || Some((ngram.text(), place())));
        Ok(())
    }

    fn id(&mut self, word: &str) -> Result<Option<Label>> {
        match self.known_id(word) {
            Some(id) => Ok(id),
            None => self.resolve(word),
        }
    }

    fn known_id(&self, word: &str) -> Option<Option<Label>> {
        self.ids.get(word).map(|&id| (id != UNKNOWN).then_some(id))
    }

    /// The id of a word that is new, or an alias.
    #[cold]
    fn resolve(&mut self, written: &str) -> Result<Option<Label>> {
        if let Some(&id) = self.aliases.get(written) {
            return Ok(id);
        }
        let is_listed = || self.given_words.as_ref().is_some_and(|t| t.id(written).is_some());
        match htk::unescape(written, self.encoding, !self.deferred.is_empty()) {
            Ok(None) => self.new_id(written),
            _ if is_listed() => self.new_id(written),
            word => {
                let word = word?.unwrap_or_default();
                let id = self.known_id(&word).map_or_else(|| self.new_id(&word), Ok)?;
                self.aliases.insert(written.into(), id);
                Ok(id)
            }
        }
    }

    fn new_id(&mut self, word: &str) -> Result<Option<Label>> {
        if Grammar::is_marker(word) {
            return Err(TextError::Reserved { role: "a word", symbol: word.into() }.into());
        }
        let id = match self.given_words {
            Some(_) => (self.look_up)(word)?.filter(|&id| id != 0),
            // Two entries are not words, and ids start at 1.
            None => Some(self.ids.len() as Label - 1),
        };
        if id.is_none() {
            self.unknown_word.get_or_insert_with(|| word.into());
        }
        self.ids.insert(word.into(), id.unwrap_or(UNKNOWN));
        Ok(id)
    }

    fn find_history(&mut self, words: &str) -> Result<Result<StateId, DropCause>> {
        let (mut state, mut fault) = (Some(EMPTY), None);
        for (position, word) in fields(words).enumerate() {
            match self.id(word)? {
                None => fault = Some(DropCause::UnknownWord),
                Some(id) if id == SENTENCE_END || (id == SENTENCE_START && position > 0) => {
                    fault = fault.or(Some(DropCause::MisplacedMarker));
                }
                Some(id) => state = state.and_then(|s| self.histories.get(&(s, id)).copied()),
            }
        }
        Ok(fault.map_or(state.ok_or(DropCause::NoHistory), Err))
    }

    fn add(&mut self, source: StateId, word: Label, ngram: &Ngram<'_>) -> Result<()> {
        let is_history = ngram.order < self.top_order;
        let mut next = EMPTY;
        match word {
            SENTENCE_START => {
                self.has_start = true;
                self.histories.insert((EMPTY, word), START);
                self.backoffs[START as usize].1 = if is_history { ngram.backoff } else { 0.0 };
                return Ok(());
            }
            SENTENCE_END => self.has_end = true,
            _ => {
                self.has_words = true;
                next = self.longest_suffix(source, word);
                if is_history {
                    let new = self.backoffs.len() as StateId;
                    let suffix = next;
                    next = *self.histories.entry((source, word)).or_insert(new);
                    if next == new {
                        self.backoffs.push((suffix, ngram.backoff));
                        self.final_scores.push(NOT_FINAL);
                    }
                }
            }
        }
        self.steps.push(NgramArc { source, word, next, score: ngram.score });
        Size::new(self.backoffs.len(), self.steps.len()).check()?;
        Ok(())
    }

    /// The state of the longest history that is a proper suffix of `history` and `word`.
    fn longest_suffix(&self, mut history: StateId, word: Label) -> StateId {
        while history != EMPTY {
            history = self.backoffs[history as usize].0;
            if let Some(&state) = self.histories.get(&(history, word)) {
                return state;
            }
        }
        EMPTY
    }

    pub(super) fn finish(mut self) -> Result<(Grammar, Vec<Dropped>)> {
        let own_words = self.ids.into_iter().filter(|&(_, id)| id < SENTENCE_END);
        let words = match self.given_words {
            Some(words) => words,
            None => SymbolTable::from_pairs(own_words.chain([("<eps>".into(), 0)]))?,
        };
        if !self.has_end {
            return Err(GrammarError::NoSentenceEnd.into());
        }
        if !self.has_start {
            return Err(GrammarError::NoSentenceStart.into());
        }
        if let Some(model) = self.unknown_word.filter(|_| !self.has_words) {
            let lexicon = words.iter().map(|(word, _)| word).find(|word| !Grammar::is_marker(word));
            let lexicon = lexicon.unwrap_or_default().into();
            return Err(GrammarError::NoSharedWord { model, lexicon }.into());
        }

        drop(self.histories);
        let by_source = self.steps.iter().map(|step| (step.source, *step));
        Size::new(self.backoffs.len(), self.steps.len()).check()?;
        let steps = Ragged::grouped(self.backoffs.len(), by_source);
        drop(self.steps);
        let (mut arcs, mut leaving, mut repeats) = (Ragged::default(), Vec::new(), 0);
        for (state, &(suffix, backoff)) in (0..).zip(&self.backoffs) {
            steps.row(state).clone_into(&mut leaving);
            leaving.sort_unstable_by(|a, b| a.word.cmp(&b.word).then(b.score.total_cmp(&a.score)));
            leaving.dedup_by_key(|step| step.word);
            repeats += (steps.row(state).len() - leaving.len()) as u64;
            if let Some(end) = leaving.pop_if(|step| step.word == SENTENCE_END) {
                self.final_scores[state as usize] = end.score;
            }
            let words =
                leaving.iter().map(|s| Arc::new(s.word, s.word, s.next).with_score(s.score));
            let backoff = Arc::new(EPSILON, EPSILON, suffix).with_score(backoff);
            arcs.push(words.chain([backoff]).filter(|arc| arc.score != NOT_FINAL))?;
        }
        if repeats > 0 {
            self.dropped.push(Dropped { cause: DropCause::Repeated, count: repeats, first: None });
        }
        Ok((Grammar { fsa: Fsa::from_rows(arcs, self.final_scores)?, words }, self.dropped))
    }
}

impl NgramSink for Model<'_> {
    fn push(&mut self, ngram: &Ngram<'_>, place: impl Fn() -> Place) -> Result<()> {
        if ngram.order == 1
            && let Some(word) = [htk::ENTER, htk::EXIT].into_iter().find(|&w| w == ngram.word)
        {
            self.deferred.push(DeferredUnigram {
                ngram: Ngram { history: "", word, ..*ngram },
                place: place(),
            });
            return Ok(());
        }
        self.take(ngram, place)
    }

    fn end_section(&mut self) -> Result<()> {
        let (has_start, has_end) = (self.has_start, self.has_end);
        for DeferredUnigram { ngram, place } in std::mem::take(&mut self.deferred) {
            match ngram.word {
                htk::ENTER if !has_start => {
                    self.aliases.insert(ngram.word.into(), Some(SENTENCE_START))
                }
                htk::EXIT if !has_end => self.aliases.insert(ngram.word.into(), Some(SENTENCE_END)),
                _ => None,
            };
            self.take(&ngram, || place.clone())?;
        }
        Ok(())
    }
}
