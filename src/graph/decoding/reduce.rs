//! Making G small before its words are spelled, since each state costs a whole prefix tree.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::HlgOptions;
use super::spell::Spellings;
use crate::algo::coaccessible;
use crate::threads::check_interrupt_at;
use crate::{Arc, EPSILON, Fsa, GrammarError, NOT_FINAL, Ragged, Result, StateId};

const UNSEEN: StateId = StateId::MAX;

/// Scales the scores, keeps the paths that can be spelled, skips the states that only back off,
/// and merges equal states. The labels become those of `spellings`.
pub(super) fn reduce(
    grammar: &Fsa,
    spellings: &Spellings<'_>,
    options: &HlgOptions,
) -> Result<Fsa> {
    let grammar = spellable(grammar, spellings, options)?;
    let alive = coaccessible(&grammar);
    if alive.first() != Some(&true) {
        return Err(GrammarError::NoSentence.into());
    }
    let stand_ins = stand_ins(&grammar, &alive);

    let mut numbers = vec![UNSEEN; grammar.num_states()];
    numbers[0] = 0;
    let (mut kept, mut arcs) = (vec![0], Ragged::default());
    while let Some(&state) = kept.get(arcs.len()) {
        let leaving = grammar.arcs_from(state).iter().filter(|arc| alive[arc.next as usize]);
        arcs.push(leaving.map(|arc| {
            let (next, score) = stand_ins[arc.next as usize];
            if numbers[next as usize] == UNSEEN {
                numbers[next as usize] = kept.len() as StateId;
                kept.push(next);
            }
            Arc { next: numbers[next as usize], score: arc.score + score, ..*arc }
        }))?;
    }
    let reduced =
        Fsa::from_rows(arcs, kept.iter().map(|&state| grammar.final_score(state)).collect())?;
    if reduced.arcs().iter().any(|arc| arc.score == NOT_FINAL) {
        return Err(GrammarError::ScoreOverflow.into());
    }
    if reduced.arcs().iter().all(|arc| arc.input == EPSILON) {
        return Err(GrammarError::NoSentence.into());
    }
    Ok(reduced)
}

fn spellable(grammar: &Fsa, spellings: &Spellings<'_>, options: &HlgOptions) -> Result<Fsa> {
    let mut finite = true;
    let mut rescore = |score: f32, penalty: f32| {
        let score = score * options.lm_scale - penalty;
        finite &= score.is_finite();
        score
    };
    let (mut arcs, mut final_scores) = (Ragged::default(), grammar.final_scores().to_vec());
    for state in grammar.states() {
        let possible = grammar.arcs_from(state).iter().filter(|arc| arc.score != NOT_FINAL);
        arcs.push(possible.filter_map(|arc| {
            let (label, penalty) = match arc.input {
                EPSILON => (EPSILON, 0.0),
                word => (spellings.label(word)?, options.word_penalty),
            };
            Some(Arc::new(label, label, arc.next).with_score(rescore(arc.score, penalty)))
        }))?;
    }
    for score in final_scores.iter_mut().filter(|score| **score != NOT_FINAL) {
        *score = rescore(*score, 0.0);
    }
    if !finite {
        return Err(GrammarError::ScoreOverflow.into());
    }
    Fsa::from_rows(arcs, final_scores)
}

/// For each state, the one that an arc may enter in its place, and the score to add for that.
fn stand_ins(grammar: &Fsa, alive: &[bool]) -> Vec<(StateId, f32)> {
    let mut stand_ins: Vec<_> = grammar.states().map(|state| (state, 0.0)).collect();
    let hasher = RandomState::default();
    let content = |state| {
        let arcs = grammar.arcs_from(state).iter();
        let end = (EPSILON, UNSEEN, grammar.final_score(state).to_bits());
        arcs.map(|arc| (arc.input, arc.next, arc.score.to_bits())).chain([end])
    };
    let hash = |&state: &StateId| {
        let mut hasher = hasher.build_hasher();
        content(state).for_each(|item| item.hash(&mut hasher));
        hasher.finish()
    };
    let mut distinct = HashTable::with_capacity(grammar.num_states());
    for state in grammar.states().filter(|&state| alive[state as usize]) {
        check_interrupt_at(state as usize);
        stand_ins[state as usize] = match *grammar.arcs_from(state) {
            // Only an earlier state has its own stand-in settled.
            [Arc { input: EPSILON, next, score, .. }]
                if next < state && grammar.final_score(state) == NOT_FINAL =>
            {
                let (next, further) = stand_ins[next as usize];
                (next, score + further)
            }
            _ => match distinct.entry(hash(&state), |&s| content(s).eq(content(state)), hash) {
                Entry::Occupied(equal) => (*equal.get(), 0.0),
                Entry::Vacant(slot) => (*slot.insert(state).get(), 0.0),
            },
        };
    }
    stand_ins
}
