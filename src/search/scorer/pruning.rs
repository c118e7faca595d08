//! Beam pruning, recombination and histogram pruning.

use foldhash::HashMap;

use super::candidate::Candidate;
use super::word_scorer::WordScorer;
use crate::search::histories::mix;
use crate::search::scanner::{Ranked, best_first};

/// A search's hypothesis.
pub(in crate::search) trait Contender {
    fn candidate(&mut self) -> &mut Candidate;

    /// What the acoustic model remembers of it.
    fn acoustic_state(&self) -> u64;
}

/// It only keeps its buffers from frame to frame.
#[derive(Default)]
pub(in crate::search) struct Pruner {
    kept: Vec<Ranked>,
    /// Hypotheses that are kept for an n-best list or for a hotword. They have places of their own,
    /// so that neither changes the search for the best text.
    extras: Vec<Ranked>,
    /// The number of hypotheses that have been seen in each state.
    state_counts: HashMap<u64, usize>,
}

impl Pruner {
    /// The survivors. Unless the list `has_grown`, only the beam can prune it.
    pub(in crate::search) fn select(
        &mut self,
        prefixes: &mut [impl Contender],
        scorer: &WordScorer,
        has_grown: bool,
    ) -> &[Ranked] {
        let totals = prefixes.iter_mut().map(|prefix| prefix.candidate().assured_total());
        let best = totals.fold(f64::NEG_INFINITY, f64::max);
        let cutoff = (best - f64::from(scorer.options().beam_width())).max(f64::MIN);
        self.kept.clear();
        for (position, prefix) in (0..).zip(prefixes.iter_mut().map(Contender::candidate)) {
            if prefix.total() >= cutoff {
                prefix.needs_hotword |= prefix.assured_total() < cutoff;
                self.kept.push((prefix.assured_total(), position));
            }
        }
        if has_grown {
            self.keep_best_states(prefixes, scorer);
        }
        &self.kept
    }

    /// Keeps the best hypothesis of each of the best `max_active` states. Without that
    /// recombination, the beam of a long utterance would fill with texts that differ only in words
    /// long past.
    fn keep_best_states(&mut self, prefixes: &mut [impl Contender], scorer: &WordScorer) {
        let options = scorer.options();
        let Self { kept, extras, state_counts } = self;
        let (nbest, mut places, mut worst) =
            (options.nbest.unwrap_or(1), scorer.max_active(), f64::NEG_INFINITY);
        kept.sort_unstable_by(best_first);
        extras.clear();
        state_counts.clear();
        kept.retain(|&(score, position)| {
            let acoustic_state = prefixes[position as usize].acoustic_state();
            let prefix = prefixes[position as usize].candidate();
            if prefix.total() <= worst {
                return false;
            }
            prefix.needs_hotword |= places == 0;
            let state =
                mix(prefix.text.state(), acoustic_state << 1 | u64::from(prefix.needs_hotword));
            let rank = match options.beam_width().is_finite() {
                true => *state_counts.entry(state).and_modify(|count| *count += 1).or_insert(1),
                false => 1,
            };
            if rank > 1 || prefix.needs_hotword {
                extras.extend((rank <= nbest).then(|| (prefix.total(), position)));
                return false;
            }
            places -= 1;
            worst = if places == 0 { score } else { worst };
            true
        });
        let extra_places = scorer.max_active().max(nbest);
        if extras.len() > extra_places {
            extras.select_nth_unstable_by(extra_places, best_first);
        }
        kept.extend(extras.iter().take(extra_places));
    }
}
