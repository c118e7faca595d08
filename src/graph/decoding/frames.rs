//! Composition of the CTC topology H with LG, by rule.
//!
//! A node of LG becomes a *blank state*, which has all its arcs, and a *token state* for each token
//! that enters it, with a self-loop on that token. A token state is left in one of three ways:
//!
//! - by ε to the blank state, unless that would let its token repeat without a required blank;
//! - by a copy of the node's arcs, without those of its own token in the standard topology;
//! - or, at a node with many arcs that many tokens enter, by ε to *group states* that partition the
//!   arcs. Only the group with its own token is copied. That takes V√V arcs where copies take V².

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;

use super::spell::roots;
use crate::fsa::{Arrays, Size, TokenGraph, TopologyRule, Writer, build};
use crate::threads::{check_interrupt, check_interrupt_at};
use crate::{Arc, EPSILON, Label, NOT_FINAL, Ragged, Result, StateId, Topology};

/// Up to this many arcs are copied even where ε would do, since a decoder follows ε more slowly.
const MAX_COPIED_ARCS: usize = 32;
const MIN_GROUP_ARCS: usize = 8;
const NODES_PER_PIECE: usize = 1 << 12;

/// Entries of [`Layout::states`] that are not tokens.
const BLANK_STATE: Label = Label::MAX;
const GROUP_STATE: Label = Label::MAX - 1;

pub(super) fn apply_topology(
    graph: &TokenGraph,
    topology: Topology,
    blank: Label,
) -> Result<Arrays> {
    let rule = Rule::new(graph, topology);
    let layout = Layout { states: rule.states()?, rule, blank };
    let piece = |index: usize| {
        let start = index * NODES_PER_PIECE;
        start as StateId..graph.num_states().min(start + NODES_PER_PIECE) as StateId
    };
    let sizes: Vec<Size> = (0..graph.num_states().div_ceil(NODES_PER_PIECE))
        .into_par_iter()
        .map(|index| {
            check_interrupt();
            let mut size = Size::default();
            layout.write(piece(index), &mut size);
            size
        })
        .collect();
    let mut arrays = build(sizes.into_iter(), |index, out| layout.write(piece(index), out))?;
    // The pieces form a single graph, and their arcs already use its state numbers.
    arrays.state_starts = vec![0, arrays.final_scores.len() as u32];
    Ok(arrays)
}

/// The topology's rule, applied to one LG.
struct Rule<'a> {
    graph: &'a TokenGraph,
    topology: TopologyRule,
    /// The tokens that may come next after some ε arc.
    after_epsilon: HashSet<Label>,
}

impl<'a> Rule<'a> {
    fn new(graph: &'a TokenGraph, topology: Topology) -> Self {
        let mut entered = vec![false; roots(graph).len()];
        for arc in roots(graph).flat_map(|root| epsilon_arcs(graph.arcs_from(root))) {
            entered[arc.next as usize] = true;
        }
        let targets = roots(graph).filter(|&root| entered[root as usize]);
        let after_epsilon =
            targets.flat_map(|root| graph.arcs_from(root)).map(|arc| arc.input).collect();
        Self { graph, topology: topology.rule(), after_epsilon }
    }

    /// Whether `token` could be read next at a node with these arcs, but must be preceded by a
    /// blank.
    #[inline]
    fn forbids_repeat(&self, arcs: &[Arc], token: Label) -> bool {
        self.topology.repeats_need_blank
            && (arcs.binary_search_by_key(&token, |arc| arc.input).is_ok()
                || has_epsilon(arcs) && self.after_epsilon.contains(&token))
    }

    /// For each node, what its states are: the blank state, then the token states in order of their
    /// tokens, then any group states. An unreachable node has none.
    fn states(&self) -> Result<Ragged<Label>> {
        // Most nodes are entered by one token.
        let mut first_tokens = vec![EPSILON; self.graph.num_states()];
        let mut more_tokens = HashSet::default();
        let mut reached = vec![false; self.graph.num_states()];
        reached[0] = true;
        let (mut pending, mut entries) = (vec![0], Vec::new());
        while let Some(node) = pending.pop() {
            check_interrupt_at(node as usize);
            for arc in self.graph.arcs_from(node) {
                if !std::mem::replace(&mut reached[arc.next as usize], true) {
                    pending.push(arc.next);
                }
                if arc.input != EPSILON && self.topology.tokens_loop {
                    entries.push(arc.next);
                }
                // A token that may not repeat stays forbidden across ε arcs.
                while let Some(node) = entries.pop() {
                    let (first, token) = (&mut first_tokens[node as usize], arc.input);
                    if *first == EPSILON {
                        *first = token;
                    } else if *first == token || !more_tokens.insert((node, token)) {
                        continue;
                    }
                    if roots(self.graph).contains(&node) {
                        let targets = epsilon_arcs(self.graph.arcs_from(node)).map(|arc| arc.next);
                        entries.extend(
                            targets
                                .filter(|&n| self.forbids_repeat(self.graph.arcs_from(n), token)),
                        );
                    }
                }
            }
        }

        let mut more_tokens: Vec<_> = more_tokens.into_iter().collect();
        more_tokens.par_sort_unstable();
        let mut more_tokens = more_tokens.into_iter().peekable();
        let (mut states, mut own) = (Ragged::default(), Vec::new());
        for (node, first) in (0..).zip(first_tokens) {
            own.extend(reached[node as usize].then_some(BLANK_STATE));
            own.extend((first != EPSILON).then_some(first));
            while let Some((_, token)) = more_tokens.next_if(|&(next, _)| next == node) {
                own.push(token);
            }
            if own.len() > 2 {
                own[1..].sort_unstable();
                let arcs = self.graph.arcs_from(node);
                let forbidden =
                    own[1..].iter().filter(|&&token| self.forbids_repeat(arcs, token)).count();
                if groups(arcs).len() > 2 && forbidden > group_len(arcs) {
                    own.extend(groups(arcs).map(|_| GROUP_STATE));
                }
            }
            states.push(own.drain(..))?;
        }
        Ok(states)
    }
}

fn has_epsilon(arcs: &[Arc]) -> bool {
    arcs.last().is_some_and(|arc| arc.input == EPSILON)
}

fn epsilon_arcs(arcs: &[Arc]) -> impl Iterator<Item = &Arc> {
    arcs.iter().rev().take_while(|arc| arc.input == EPSILON)
}

fn group_len(arcs: &[Arc]) -> usize {
    arcs.len().isqrt().max(MIN_GROUP_ARCS)
}

fn groups(arcs: &[Arc]) -> std::slice::Chunks<'_, Arc> {
    arcs.chunks(group_len(arcs))
}

/// The states of the result, and so their numbers.
struct Layout<'a> {
    rule: Rule<'a>,
    blank: Label,
    states: Ragged<Label>,
}

impl Layout<'_> {
    #[inline]
    fn blank_state(&self, node: StateId) -> StateId {
        self.states.starts()[node as usize]
    }

    fn write(&self, nodes: Range<StateId>, out: &mut impl Sink) {
        for node in nodes {
            let Some((_, states)) = self.states.row(node).split_first() else { continue };
            let (arcs, blank_state) = (self.rule.graph.arcs_from(node), self.blank_state(node));
            out.state(self.rule.graph.final_score(node));
            out.arc(|| Arc::new(self.blank, EPSILON, blank_state));
            arcs.iter().for_each(|arc| out.arc(|| self.follow(arc, None)));

            let tokens = &states[..states.partition_point(|&state| state != GROUP_STATE)];
            let first_group = blank_state + 1 + tokens.len() as StateId;
            let first_group = (tokens.len() < states.len()).then_some(first_group);
            for (state, &token) in (blank_state + 1..).zip(tokens) {
                self.write_token_state(node, state, token, first_group, out);
            }
            if first_group.is_some() {
                for group in groups(arcs) {
                    out.state(NOT_FINAL);
                    group.iter().for_each(|arc| out.arc(|| self.follow(arc, None)));
                }
            }
        }
    }

    #[inline]
    fn write_token_state(
        &self,
        node: StateId,
        state: StateId,
        token: Label,
        first_group: Option<StateId>,
        out: &mut impl Sink,
    ) {
        let (arcs, blank_state) = (self.rule.graph.arcs_from(node), self.blank_state(node));
        let forbidden = self.rule.forbids_repeat(arcs, token).then_some(token);
        let is_narrow = arcs.len() <= MAX_COPIED_ARCS && !has_epsilon(arcs);
        let copies = forbidden.is_some() || is_narrow && self.rule.topology.has_skip_arcs();
        out.state(if copies { self.rule.graph.final_score(node) } else { NOT_FINAL });
        out.arc(|| Arc::new(token, EPSILON, state));
        out.arc(|| Arc::new(if copies { self.blank } else { EPSILON }, EPSILON, blank_state));
        let copy = |arcs: &[Arc], out: &mut _| {
            for arc in arcs.iter().filter(|arc| Some(arc.input) != forbidden) {
                Sink::arc(out, || self.follow(arc, forbidden));
            }
        };
        match first_group {
            _ if !copies => {}
            None => copy(arcs, out),
            Some(first_group) => {
                for (group_state, group) in (first_group..).zip(groups(arcs)) {
                    let (first, last) = (group[0].input, group[group.len() - 1].input);
                    if last == EPSILON || (first..=last).contains(&token) {
                        copy(group, out);
                    } else {
                        out.arc(|| Arc::new(EPSILON, EPSILON, group_state));
                    }
                }
            }
        }
    }

    /// Maps an arc of LG to the result, for a source state at which the `forbidden` token may not
    /// repeat.
    #[inline]
    fn follow(&self, arc: &Arc, forbidden: Option<Label>) -> Arc {
        let token = match arc.input {
            EPSILON => forbidden
                .filter(|&t| self.rule.forbids_repeat(self.rule.graph.arcs_from(arc.next), t)),
            _ if !self.rule.topology.tokens_loop => None,
            token => Some(token),
        };
        let position = token.map_or(0, |token| {
            1 + self.states.row(arc.next)[1..].partition_point(|&other| other < token)
        });
        Arc { next: self.blank_state(arc.next) + position as StateId, ..*arc }
    }
}

/// Lets the same traversal either count or write. Counting does not compute the arcs.
trait Sink {
    fn state(&mut self, final_score: f32);
    fn arc(&mut self, arc: impl FnOnce() -> Arc);
}

impl Sink for Size {
    fn state(&mut self, _: f32) {
        self.states += 1;
    }

    fn arc(&mut self, _: impl FnOnce() -> Arc) {
        self.arcs += 1;
    }
}

impl Sink for Writer<'_> {
    fn state(&mut self, final_score: f32) {
        Writer::state(self, final_score);
    }

    fn arc(&mut self, arc: impl FnOnce() -> Arc) {
        Writer::arc(self, arc());
    }
}
