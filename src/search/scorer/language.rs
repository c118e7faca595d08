//! The search space: what a token does to a text and to its language score.

use super::alphabet::{BOUNDARY, TokenLetter};
use super::hotwords::HotPrefix;
use super::lexicon::{LISTED_WORD_SCORE, Lexicon};
use super::lm_words::LmWords;
use super::prefix_tree::{Node, OUTSIDE, ROOT};
use super::spelling_model::RecentLetters;
use super::word_scorer::{ModelKind, WordScorer};
use crate::lm::{UNKNOWN_WORD, WordId};
use crate::search::histories::{Histories, History, mix};
use crate::{Label, NgramLm};

/// The language side of a hypothesis.
#[derive(Clone, Copy)]
pub(in crate::search) struct Text {
    /// Of all its letters and word boundaries, and with a model over tokens of those too.
    pub(in crate::search) hash: u64,
    /// The weighted score of the words that have ended.
    pub(super) score: f64,
    /// An estimate of the weighted score of the word that has not.
    look_ahead: f32,
    /// See [`Hotwords`](super::hotwords::Hotwords).
    pub(super) provisional_bonus: f32,
    /// The part of that which earlier words of a phrase have gained by counting as listed words.
    listing_gain: f32,
    /// How many times it has earned the weight of a hotword.
    pub(super) hotwords: u32,
    pub(super) history: History,
    phrase: Node,
    word: PartialWord,
}

#[derive(Clone, Copy)]
struct PartialWord {
    in_lexicon: Node,
    in_hotwords: Node,
    recent: RecentLetters,
    spelling_score: f32,
    tokens: u32,
    has_unspaced_letter: bool,
    ends_unspaced: bool,
}

impl PartialWord {
    const EMPTY: Self = Self {
        in_lexicon: ROOT,
        in_hotwords: ROOT,
        recent: RecentLetters::WORD_START,
        spelling_score: 0.0,
        tokens: 0,
        has_unspaced_letter: false,
        ends_unspaced: false,
    };

    /// A run of unknown words in an unspaced script could be split in any way. So each is one token.
    #[inline]
    fn must_be_in_lexicon(&self) -> bool {
        self.has_unspaced_letter && self.tokens > 1
    }
}

impl Text {
    /// What pruning compares, apart from the acoustic score.
    #[inline]
    pub(in crate::search) fn estimate(&self) -> f64 {
        self.score + f64::from(self.look_ahead + self.provisional_bonus)
    }

    #[inline]
    pub(super) fn is_inside_word(&self) -> bool {
        self.word.in_lexicon != ROOT
    }

    pub(super) fn tokens_in_word(&self) -> usize {
        self.word.tokens as usize
    }

    /// Texts with the same state score every continuation alike.
    #[inline]
    pub(super) fn state(&self) -> u64 {
        let PartialWord { in_lexicon, in_hotwords, recent, .. } = self.word;
        let nodes = u64::from(in_lexicon) << 32 | u64::from(in_hotwords);
        mix(mix(mix(self.history.hash, nodes), recent.0), self.phrase)
    }
}

/// Scores the texts of one search.
pub(super) struct Language<'a> {
    pub(super) scorer: &'a WordScorer,
    pub(super) histories: &'a mut Histories,
}

impl Language<'_> {
    pub(super) fn empty_text(&mut self) -> Text {
        let mut history = History::default();
        if let Some((lm, _)) = self.scorer.model() {
            for word in &self.scorer.options().context {
                history = self.histories.advance(lm, history, lm.id(word)).1;
            }
        }
        Text {
            hash: 0,
            score: 0.0,
            look_ahead: 0.0,
            provisional_bonus: 0.0,
            listing_gain: 0.0,
            hotwords: 0,
            history,
            phrase: ROOT,
            word: PartialWord::EMPTY,
        }
    }

    /// Whether a word boundary that no token marks may, or must, come between `text` and `token`.
    #[inline]
    pub(super) fn boundary_choices(&self, text: &Text, token: Label) -> &'static [bool] {
        let alphabet = self.scorer.alphabet();
        let is_unspaced = |first: &TokenLetter| {
            first.folded != BOUNDARY && (first.is_unspaced || text.word.ends_unspaced)
        };
        let has_lexicon = self.scorer.has_lexicon();
        match alphabet.letters_of(token).first().is_some_and(is_unspaced) {
            true if has_lexicon && text.is_inside_word() => &[true, false],
            true if alphabet.tokenizer.is_unspaced() => &[true],
            _ => &[false],
        }
    }

    /// `text` and `token`, unless that is forbidden. `starts_word` puts a boundary between them.
    #[inline]
    pub(super) fn extend(&mut self, text: &Text, token: Label, starts_word: bool) -> Option<Text> {
        let (scorer, mut text) = (self.scorer, *text);
        let letters = Some(scorer.alphabet().letters_of(token)).filter(|all| !all.is_empty())?;
        if starts_word {
            self.end_word(&mut text)?;
            // It is another text than the one in which a token marks this boundary.
            text.hash = mix(text.hash, BOUNDARY);
        }
        for &letter in letters {
            if let Some((lm, LmWords::Letters(ids))) = scorer.model()
                && (letter.folded != BOUNDARY || text.is_inside_word())
            {
                let is_space = letter.folded == BOUNDARY;
                let id = ids.get(if is_space { &BOUNDARY } else { &letter.written });
                self.add_unit(lm, &mut text, id.copied().unwrap_or(UNKNOWN_WORD), is_space)?;
            }
            if letter.folded != BOUNDARY {
                self.add_letter(&mut text, letter);
                continue;
            }
            self.end_word(&mut text)?;
            if letter.written != BOUNDARY {
                text.hash = mix(text.hash, letter.written);
            }
        }
        text.word.tokens = text.word.tokens.saturating_add(text.is_inside_word().into());
        text.provisional_bonus =
            scorer.hotwords().provisional_bonus(text.phrase, text.word.in_hotwords);
        text.provisional_bonus +=
            if text.provisional_bonus > 0.0 { text.listing_gain } else { 0.0 };
        match scorer.model() {
            Some((_, LmWords::Words(lexicon))) => self.look_ahead(lexicon, &mut text)?,
            Some((lm, LmWords::Tokens(ids))) => {
                let is_delimiter = scorer.alphabet().has_no_letter(token);
                self.add_unit(lm, &mut text, ids[token as usize], is_delimiter)?;
                if !is_delimiter || ids[token as usize] != UNKNOWN_WORD {
                    text.hash = mix(text.hash, token);
                }
            }
            Some((_, LmWords::Letters(_))) | None => {}
        }
        Some(text)
    }

    /// `text` at the end of the utterance, unless its last word is forbidden.
    pub(super) fn finish(&mut self, text: &Text) -> Option<Text> {
        let (options, mut text) = (self.scorer.options(), *text);
        self.end_word(&mut text)?;
        if let Some((lm, _)) = self.scorer.model().filter(|_| options.ends_sentence) {
            let (score, _) = self.histories.advance(lm, text.history, lm.id("</s>"));
            text.score += f64::from(self.alpha() * score);
        }
        Some(text)
    }

    #[inline]
    fn add_letter(&self, text: &mut Text, letter: TokenLetter) {
        let TokenLetter { written, folded, is_unspaced } = letter;
        if (is_unspaced || text.word.ends_unspaced) && text.is_inside_word() {
            self.end_hotword(text);
        }
        let word = &mut text.word;
        word.has_unspaced_letter |= is_unspaced;
        word.ends_unspaced = is_unspaced;
        text.hash = mix(text.hash, written);
        word.in_hotwords = self.scorer.hotwords().words.child(word.in_hotwords, folded);
        let Some((_, LmWords::Words(lexicon))) = self.scorer.model() else {
            word.in_lexicon = OUTSIDE;
            return;
        };
        word.in_lexicon = lexicon.tree.child(word.in_lexicon, folded);
        word.spelling_score = match lexicon.tree.get(word.in_lexicon) {
            Some(prefix) => prefix.spelling_score,
            None => word.spelling_score + lexicon.spelling_model.score(word.recent, folded),
        };
        word.recent = word.recent.then(folded);
    }

    /// Estimates the word that `text` is in the middle of by the best that it may become.
    #[inline]
    fn look_ahead(&self, lexicon: &Lexicon, text: &mut Text) -> Option<()> {
        text.look_ahead = 0.0;
        if !text.is_inside_word() {
            return Some(());
        }
        let (options, word) = (self.scorer.options(), &text.word);
        let known = lexicon.tree.get(word.in_lexicon).map(|prefix| prefix.look_ahead);
        let unknown =
            self.may_be_unknown(word).then_some(options.unknown_score + word.spelling_score);
        let hot = self
            .hot_prefix(word)
            .filter(|prefix| prefix.provisional > 0.0)
            .map(|_| LISTED_WORD_SCORE);
        let best = known.into_iter().chain(unknown).reduce(f32::max).or(hot)?;
        text.look_ahead = self.weighted(best, || options.unknown_score + word.spelling_score);
        text.provisional_bonus += hot.map_or(0.0, |hot| self.alpha() * (hot - best).max(0.0));
        Some(())
    }

    #[inline]
    fn may_be_unknown(&self, word: &PartialWord) -> bool {
        !self.scorer.options().closed_vocabulary && !word.must_be_in_lexicon()
    }

    #[inline]
    fn hot_prefix(&self, word: &PartialWord) -> Option<&HotPrefix> {
        self.scorer.hotwords().words.get(word.in_hotwords).filter(|_| !word.must_be_in_lexicon())
    }

    /// `baseline` is what it would have if the model knew nothing of it. See [`ModelKind`].
    #[inline]
    fn weighted(&self, log_probability: f32, baseline: impl FnOnce() -> f32) -> f32 {
        let (alpha, beta) = self.scorer.weights();
        match self.scorer.kind() {
            ModelKind::Ctc => alpha * log_probability + beta,
            ModelKind::Transducer => {
                let baseline = baseline();
                alpha * (log_probability.max(baseline) - baseline / 2.0) + beta
            }
        }
    }

    /// The log-probability of `word`, which ends here, as an unknown word.
    #[inline]
    fn as_unknown(&self, lexicon: &Lexicon, word: &PartialWord) -> f32 {
        let end = lexicon.spelling_model.score(word.recent, BOUNDARY);
        self.scorer.options().unknown_score + word.spelling_score + end
    }

    #[inline]
    fn alpha(&self) -> f32 {
        self.scorer.weights().0
    }

    #[inline]
    fn end_word(&mut self, text: &mut Text) -> Option<()> {
        if !text.is_inside_word() {
            return Some(());
        }
        if let Some((lm, LmWords::Words(lexicon))) = self.scorer.model() {
            let (score, history) = self.score_word(lm, lexicon, text)?;
            text.score += f64::from(self.weighted(score, || self.as_unknown(lexicon, &text.word)));
            text.history = history;
        }
        self.end_hotword(text);
        (text.hash, text.word) = (mix(text.hash, BOUNDARY), PartialWord::EMPTY);
        Some(())
    }

    #[inline]
    fn end_hotword(&self, text: &mut Text) {
        let (phrase, weight) = self.scorer.hotwords().end_word(text.phrase, text.word.in_hotwords);
        (text.phrase, text.word.in_hotwords) = (phrase, ROOT);
        text.score += f64::from(weight);
        if weight > 0.0 {
            text.score += f64::from(std::mem::take(&mut text.listing_gain));
            text.hotwords = text.hotwords.wrapping_add(1);
        } else if phrase == ROOT {
            text.listing_gain = 0.0;
        }
    }

    fn score_word(
        &mut self,
        lm: &NgramLm,
        lexicon: &Lexicon,
        text: &mut Text,
    ) -> Option<(f32, History)> {
        let (word, ids) = (&text.word, lexicon.words_at(text.word.in_lexicon));
        let known = ids.iter().filter(|&&id| id != UNKNOWN_WORD);
        let known = known.map(|&id| self.histories.advance(lm, text.history, id));
        if let Some(best) = known.max_by(|a, b| a.0.total_cmp(&b.0)) {
            return Some(best);
        }
        let listed = (!ids.is_empty()).then_some(LISTED_WORD_SCORE);
        let hot =
            self.hot_prefix(word).filter(|hot| hot.is_favoured_word).map(|_| LISTED_WORD_SCORE);
        let spelled = self.may_be_unknown(word).then(|| self.as_unknown(lexicon, word));
        let unigram = listed.into_iter().chain(spelled).reduce(f32::max).or(hot)?;
        text.listing_gain += hot.map_or(0.0, |hot| self.alpha() * (hot - unigram).max(0.0));
        Some(self.score_unknown(lm, text.history, unigram))
    }

    /// Scores `<unk>` as if its unigram score were `unigram`. Models differ wildly in that number,
    /// but what they say about the context is worth keeping.
    fn score_unknown(&mut self, lm: &NgramLm, history: History, unigram: f32) -> (f32, History) {
        let (own_unigram, _) = self.histories.advance(lm, History::default(), UNKNOWN_WORD);
        let (score, next) = self.histories.advance(lm, history, UNKNOWN_WORD);
        // Of a model's unigram of log10 -99, say, an n-gram of `<unk>` would leave a large gain.
        ((score - own_unigram + unigram).min(0.0), next)
    }

    /// Scores a token or a letter.
    fn add_unit(
        &mut self,
        lm: &NgramLm,
        text: &mut Text,
        id: WordId,
        is_space: bool,
    ) -> Option<()> {
        let options = self.scorer.options();
        let classes = self.scorer.num_classes() as f32;
        let (score, history) = match id {
            // A model of characters may have been trained on text without spaces.
            UNKNOWN_WORD if is_space => return Some(()),
            UNKNOWN_WORD if options.closed_vocabulary && text.word.in_hotwords == OUTSIDE => {
                return None;
            }
            UNKNOWN_WORD => {
                self.score_unknown(lm, text.history, options.unknown_score - classes.ln())
            }
            _ => self.histories.advance(lm, text.history, id),
        };
        (text.score, text.history) =
            (text.score + f64::from(self.weighted(score, || -classes.ln())), history);
        Some(())
    }
}
