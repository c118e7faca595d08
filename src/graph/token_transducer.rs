//! The CTC topologies as explicit WFSTs.

use std::iter;

use crate::fsa::{Size, TopologyRule, Writer, build};
use crate::{Arc, EPSILON, Fsa, FsaError, Label, NOT_FINAL, Result, StateId, Topology};

/// The CTC topology H: a WFST that reads a class for each frame and writes the collapsed token
/// sequence.
///
/// The compilers apply a topology by rule and never need this graph. The standard one has
/// `num_classes²` arcs, and a graph that is too large is an error before it is allocated. With
/// blank 0, the standard and modified topologies equal `k2.ctc_topo(num_classes - 1)`, arc for arc.
///
/// # Errors
/// If `blank` is not one of the classes, or the graph would be too large.
pub fn ctc_topo(topology: Topology, num_classes: usize, blank: Label) -> Result<Fsa> {
    if blank as usize >= num_classes {
        return Err(FsaError::BlankOutOfRange { blank, classes: num_classes }.into());
    }
    let count = num_classes as u64;
    let rule = topology.rule();
    let size = if rule.repeats_need_blank {
        Size { states: count, arcs: count.saturating_mul(count) }
    } else {
        let token_states = if rule.tokens_loop { count - 1 } else { 0 };
        let from_start = if rule.exits_by_epsilon { 1 } else { count };
        let arcs = token_states.saturating_mul(3).saturating_add(from_start);
        Size { states: 1 + token_states, arcs }
    };
    let arrays = build(iter::once(size), |_, out| {
        // The size has been checked, so the count fits.
        let classes = Classes { count: count as Label, blank };
        match rule.repeats_need_blank {
            true => fully_connected(classes, out),
            false => star(classes, rule, out),
        }
    })?;
    Ok(Fsa::within(arrays.into(), 0))
}

#[derive(Clone, Copy)]
struct Classes {
    count: Label,
    blank: Label,
}

impl Classes {
    fn tokens(self) -> impl Iterator<Item = Label> {
        (0..self.count).filter(move |&class| class != self.blank)
    }

    /// The blank has the start state, and the tokens follow in order.
    fn state(self, class: Label) -> StateId {
        if class == self.blank { 0 } else { class + StateId::from(class < self.blank) }
    }
}

/// Each state remembers the last class, so it has an arc to every other.
fn fully_connected(classes: Classes, out: &mut Writer<'_>) {
    for last in iter::once(classes.blank).chain(classes.tokens()) {
        out.state(0.0);
        for class in 0..classes.count {
            let output = if class == last || class == classes.blank { EPSILON } else { class };
            out.arc(Arc::new(class, output, classes.state(class)));
        }
    }
}

/// Every token returns to the start, from a state of its own if it lasts several frames.
fn star(classes: Classes, rule: TopologyRule, out: &mut Writer<'_>) {
    out.state(0.0);
    out.arc(Arc::new(classes.blank, EPSILON, 0));
    if !rule.exits_by_epsilon {
        classes.tokens().for_each(|token| out.arc(Arc::new(token, token, 0)));
    }
    if !rule.tokens_loop {
        return;
    }
    classes.tokens().for_each(|token| out.arc(Arc::new(token, token, classes.state(token))));
    for token in classes.tokens() {
        out.state(NOT_FINAL);
        out.arc(Arc::new(token, EPSILON, classes.state(token)));
        out.arc(Arc::new(if rule.exits_by_epsilon { EPSILON } else { token }, EPSILON, 0));
    }
}
