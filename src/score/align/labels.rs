//! The output labels of a path through a general graph.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::path::Step;
use crate::{EPSILON, Fsa, Label, StateId};

/// Each label that the path writes, with the frames that were read before its arc.
pub(super) fn output_labels(fsa: &Fsa, steps: &[Step]) -> Vec<(Label, usize)> {
    let writes_on_epsilon = fsa.arcs().iter().any(|a| a.input == EPSILON && a.output != EPSILON);
    let (mut labels, mut state, mut end) = (Vec::new(), 0, 0);
    // The search keeps only the arcs that read frames.
    let between = |from, to| match writes_on_epsilon && Some(from) != to {
        true => epsilon_outputs(fsa, from, to),
        false => Vec::new(),
    };
    for (frame, position) in steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.arc?)))
    {
        let arc = fsa.arcs()[position as usize];
        let source = writes_on_epsilon.then(|| fsa.source_of(position));
        let written = between(state, source).into_iter().chain([arc.output]);
        labels.extend(written.filter(|&label| label != EPSILON).map(|label| (label, frame)));
        (state, end) = (arc.next, frame + 1);
    }
    labels.extend(between(state, None).into_iter().map(|label| (label, end)));
    labels
}

/// The labels on the best path of ε arcs from `from` to the state `to`, or else to the graph's end.
fn epsilon_outputs(fsa: &Fsa, from: StateId, to: Option<StateId>) -> Vec<Label> {
    // For each state, the best score, the state before it and the label between them.
    let mut best = HashMap::from_iter([(from, (0.0, from, EPSILON))]);
    let mut pending = VecDeque::from([from]);
    while let Some(state) = pending.pop_front() {
        for arc in fsa.arcs_from(state).iter().filter(|arc| arc.input == EPSILON) {
            let score = best[&state].0 + f64::from(arc.score);
            if best.get(&arc.next).is_none_or(|&(known, ..)| score > known) {
                best.insert(arc.next, (score, state, arc.output));
                pending.push_back(arc.next);
            }
        }
    }
    let total = |state: &StateId| best[state].0 + f64::from(fsa.final_score(*state));
    let ends = || best.keys().copied().max_by(|a, b| total(a).total_cmp(&total(b)).then(a.cmp(b)));
    let (mut state, mut labels) = (to.or_else(ends).unwrap_or(from), Vec::new());
    while let Some(&(_, before, label)) = best.get(&state).filter(|_| state != from) {
        labels.extend(Some(label).filter(|&label| label != EPSILON));
        state = before;
    }
    labels.reverse();
    labels
}
