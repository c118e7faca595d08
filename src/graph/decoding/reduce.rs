//! Shrinking G before it is expanded with the lexicon, since each state costs a whole prefix tree.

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

/// Scales the scores, keeps the paths whose words all have pronunciations, bypasses the states that
/// have only a backoff arc, and merges identical states. The labels become those of `spellings`.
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
    let representatives = representatives(&grammar, &alive);

    let mut numbers = vec![UNSEEN; grammar.num_states()];
    numbers[0] = 0;
    let (mut kept, mut arcs) = (vec![0], Ragged::default());
    while let Some(&state) = kept.get(arcs.len()) {
        let leaving = grammar.arcs_from(state).iter().filter(|arc| alive[arc.next as usize]);
        arcs.push(leaving.map(|arc| {
            let (next, score) = representatives[arc.next as usize];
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
            let (input, output) = spellings.labels(arc)?;
            let penalty = if input == EPSILON { 0.0 } else { options.word_penalty };
            Some(Arc::new(input, output, arc.next).with_score(rescore(arc.score, penalty)))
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

/// For each state, the equivalent state to which its incoming arcs are redirected, and the score to
/// add to those arcs.
fn representatives(grammar: &Fsa, alive: &[bool]) -> Vec<(StateId, f32)> {
    let mut representatives: Vec<_> = grammar.states().map(|state| (state, 0.0)).collect();
    let hasher = RandomState::default();
    let content = |state| {
        let arcs = grammar.arcs_from(state).iter();
        let end = (EPSILON, EPSILON, UNSEEN, grammar.final_score(state).to_bits());
        arcs.map(|arc| (arc.input, arc.output, arc.next, arc.score.to_bits())).chain([end])
    };
    let hash = |&state: &StateId| {
        let mut hasher = hasher.build_hasher();
        content(state).for_each(|item| item.hash(&mut hasher));
        hasher.finish()
    };
    let mut distinct = HashTable::with_capacity(grammar.num_states());
    for state in grammar.states().filter(|&state| alive[state as usize]) {
        check_interrupt_at(state as usize);
        representatives[state as usize] = match *grammar.arcs_from(state) {
            // Only earlier states have their representatives yet.
            [Arc { input: EPSILON, output: EPSILON, next, score }]
                if next < state && grammar.final_score(state) == NOT_FINAL =>
            {
                let (next, further) = representatives[next as usize];
                (next, score + further)
            }
            _ => match distinct.entry(hash(&state), |&s| content(s).eq(content(state)), hash) {
                Entry::Occupied(equal) => (*equal.get(), 0.0),
                Entry::Vacant(slot) => (*slot.insert(state).get(), 0.0),
            },
        };
    }
    representatives
}
