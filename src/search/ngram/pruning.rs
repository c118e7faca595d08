//! Beam pruning, recombination and histogram pruning.

use std::cmp::Ordering;

use foldhash::HashMap;

use super::LmOptions;
use super::prefix::Prefix;
use crate::search::histories::mix;

/// A score and a position.
type Ranked = (f64, u32);

pub(super) fn best_first(a: &Ranked, b: &Ranked) -> Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

/// It only keeps its buffers from frame to frame.
#[derive(Default)]
pub(super) struct Pruner {
    kept: Vec<Ranked>,
    /// Hypotheses that are kept for an n-best list or for a hotword. They have places of their own,
    /// so that neither changes the search for the best text.
    extras: Vec<Ranked>,
    /// The number of hypotheses that have been seen in each state.
    state_counts: HashMap<u64, usize>,
}

impl Pruner {
    /// The positions of the survivors. Unless the list `has_grown`, only the beam can prune it.
    pub(super) fn select(
        &mut self,
        prefixes: &mut [Prefix],
        options: &LmOptions,
        has_grown: bool,
    ) -> impl ExactSizeIterator<Item = usize> + use<'_> {
        let best = prefixes.iter().map(Prefix::assured_total).fold(f64::NEG_INFINITY, f64::max);
        let cutoff = (best - f64::from(options.beam)).max(f64::MIN);
        self.kept.clear();
        for (position, prefix) in (0..).zip(&mut *prefixes).filter(|(_, p)| p.total() >= cutoff) {
            prefix.needs_hotword |= prefix.assured_total() < cutoff;
            self.kept.push((prefix.assured_total(), position));
        }
        if has_grown {
            self.keep_best_states(prefixes, options);
        }
        self.kept.iter().map(|&(_, position)| position as usize)
    }

    /// Keeps the best hypothesis of each of the best `max_active` states. Without that
    /// recombination, the beam of a long utterance would fill with texts that differ only in words
    /// long past.
    fn keep_best_states(&mut self, prefixes: &mut [Prefix], options: &LmOptions) {
        let Self { kept, extras, state_counts } = self;
        let (nbest, mut places, mut worst) =
            (options.nbest.unwrap_or(1), options.max_active, f64::NEG_INFINITY);
        kept.sort_unstable_by(best_first);
        extras.clear();
        state_counts.clear();
        kept.retain(|&(score, position)| {
            let prefix = &mut prefixes[position as usize];
            if prefix.total() <= worst {
                return false;
            }
            prefix.needs_hotword |= places == 0;
            let state = mix(
                prefix.text.state(),
                u64::from(prefix.last.step.token) << 1 | u64::from(prefix.needs_hotword),
            );
            let rank = match options.beam.is_finite() {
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
        let extra_places = options.max_active.max(nbest);
        if extras.len() > extra_places {
            extras.select_nth_unstable_by(extra_places, best_first);
        }
        kept.extend(extras.iter().take(extra_places));
    }
}
