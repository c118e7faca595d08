//! What may follow the hypotheses of one round.
//!
//! A transducer can pass over speech with blanks, or write likely words over silence, at little cost, and
//! a language model would exploit either. So the acoustic model alone decides where a hypothesis *pauses*,
//! with a blank or with punctuation, and for how long. Only an infinite beam tries everything.

use std::collections::BTreeMap;

use super::greedy_words::GreedyWords;
use super::network::Row;
use super::pool::{Path, Pool};
use crate::search::scanner::{Ranked, best_above};
use crate::search::scorer::{Candidate, Step, Texts, WordScorer};
use crate::{EPSILON, Label};

/// However few hypotheses may be active, each may try this many tokens.
const MIN_TOKEN_LIMIT: usize = 48;
/// A token may replace a pause, and a token's duration the best one, if its log-probability is within this.
const DOUBT: f64 = 2.0;
/// After so many frames with no token, none may replace a blank.
const SILENT_FRAMES: usize = 3;

pub(super) struct Round<'a> {
    pub(super) scorer: &'a WordScorer,
    pub(super) texts: &'a mut Texts,
    /// By frame.
    pub(super) waiting: &'a mut BTreeMap<usize, Pool>,
    pub(super) greedy_words: &'a mut GreedyWords,
    /// A scratch buffer.
    pub(super) tokens: &'a mut Vec<Ranked>,
    pub(super) frame: usize,
    /// Whether the frame has had all its tokens but one.
    pub(super) must_advance: bool,
    /// It rises with the best hypothesis that the round has made.
    pub(super) cutoff: f64,
}

impl Round<'_> {
    /// `sources` have the best first, which soon sets a tight cutoff.
    pub(super) fn expand(&mut self, sources: &[Path], rows: &[Row<'_>]) {
        for (source, row) in sources.iter().zip(rows) {
            self.expand_one(source, row);
        }
        // A closed vocabulary may have forbidden every token.
        if self.waiting.is_empty() {
            sources.iter().zip(rows).for_each(|(source, row)| self.add_blank(source, row));
        }
    }

    fn is_exact(&self) -> bool {
        self.scorer.options().beam_width().is_infinite()
    }

    fn doubt(&self) -> f64 {
        if self.is_exact() { f64::INFINITY } else { DOUBT }
    }

    /// Whether the model hears silence after `source`, and not just the gap between two tokens.
    fn is_silence(&self, source: &Path, row: &Row<'_>) -> bool {
        let last = &source.candidate.last.step;
        let has_paused = last.token == EPSILON || self.frame >= last.end + SILENT_FRAMES;
        has_paused && row.best == self.scorer.tokenizer().blank() && !self.is_exact()
    }

    fn expand_one(&mut self, source: &Path, row: &Row<'_>) {
        let (scorer, blank, mut recorded) = (self.scorer, self.scorer.tokenizer().blank(), None);
        let may_pause = self.is_exact() || row.best == blank || scorer.is_mark(row.best);
        if row.best != blank {
            self.add_token(source, &mut recorded, row, row.best);
        }
        if may_pause {
            self.add_blank(source, row);
        }
        if self.is_silence(source, row) {
            return;
        }

        let affordable =
            self.cutoff - source.candidate.total() - row.best_duration().1 - scorer.hotword_reach();
        let plausible =
            if may_pause { row.score(row.best) - self.doubt() } else { f64::NEG_INFINITY };
        let (limit, mut tokens) =
            (scorer.max_active().max(MIN_TOKEN_LIMIT), std::mem::take(self.tokens));
        best_above(
            (row.tokens, row.normalizer),
            affordable.max(plausible),
            [blank, row.best],
            limit,
            &mut tokens,
        );
        for &(_, token) in &tokens {
            if may_pause || !source.candidate.pauses_with(scorer, token) {
                self.add_token(source, &mut recorded, row, token);
            }
        }
        *self.tokens = tokens;
    }

    fn add_blank(&mut self, source: &Path, row: &Row<'_>) {
        let blank = self.scorer.tokenizer().blank();
        let acoustic = source.candidate.acoustic + row.score(blank);
        let candidate = Candidate { acoustic, ..source.candidate };
        let is_greedy = source.is_greedy && row.best == blank;
        self.add(Path { candidate, is_greedy, ..*source }, row, false);
    }

    fn add_token(
        &mut self,
        source: &Path,
        recorded: &mut Option<u32>,
        row: &Row<'_>,
        token: Label,
    ) {
        let (score, before) = (row.score(token), &source.candidate);
        let mut is_greedy = source.is_greedy && token == row.best;
        if is_greedy && !before.pauses_with(self.scorer, token) {
            self.greedy_words.push(self.frame);
        }
        for &starts_word in self.texts.boundary_choices(self.scorer, before, token) {
            let (step, acoustic) =
                (Step::new(token, starts_word, score, self.frame), before.acoustic + score);
            let cutoff = if is_greedy { f64::NEG_INFINITY } else { self.cutoff };
            if let Some(candidate) =
                self.texts.extend(self.scorer, (before, recorded), step, acoustic, cutoff)
            {
                let (context, is_greedy) =
                    (source.context.then(token), std::mem::take(&mut is_greedy));
                self.add(Path { candidate, context, is_greedy }, row, true);
            }
        }
        // A closed vocabulary has ended the greedy path.
        if is_greedy {
            *self.greedy_words = GreedyWords::default();
        }
    }

    /// Sends `path` on by each duration that it may take. A greedy search keeps only the best of all.
    fn add(&mut self, mut path: Path, row: &Row<'_>, is_token: bool) {
        let (acoustic, was_greedy) = (path.candidate.acoustic, path.is_greedy);
        let (is_exact, keeps_one) = (self.is_exact(), self.scorer.max_active() == 1);
        let slack = if !keeps_one && (is_token || is_exact) { self.doubt() } else { 0.0 };
        let beam = f64::from(self.scorer.options().beam_width());
        for (frames, score) in row.durations(slack) {
            path.candidate.acoustic = acoustic + score;
            path.is_greedy = was_greedy && frames == row.best_duration().0;
            if path.candidate.total() <= self.cutoff && !path.is_greedy {
                continue;
            }
            if is_token {
                path.candidate.last.step.end = self.frame + frames.max(1);
            }
            self.cutoff = self.cutoff.max(path.candidate.assured_total() - beam);
            if keeps_one {
                self.waiting.clear();
                self.cutoff = path.candidate.total();
            }
            let to = self.frame + frames.max(usize::from(!is_token || self.must_advance));
            self.waiting.entry(to).or_default().add(path, is_exact);
        }
    }
}
