//! The topologies as explicit machines.

use std::iter;

use crate::fsa::{Size, Writer, build};
use crate::{Arc, EPSILON, Fsa, FsaError, Label, NOT_FINAL, Result, StateId, Topology};

/// The machine that reads a class for each frame and writes the tokens that they spell.
///
/// The compilers apply a topology by rule and never need this graph. The standard one has
/// `num_classes²` arcs, and a size that cannot fit is refused before it is allocated. With blank 0,
/// the standard and modified machines equal `k2.ctc_topo(num_classes - 1)`, arc for arc.
pub fn ctc_topo(topology: Topology, num_classes: usize, blank: Label) -> Result<Fsa> {
    if blank as usize >= num_classes {
        return Err(FsaError::BlankOutOfRange { blank, classes: num_classes }.into());
    }
    let count = num_classes as u64;
    let size = match topology {
        Topology::Standard => Size { states: count, arcs: count.saturating_mul(count) },
        Topology::Modified => Size { states: count, arcs: count.saturating_mul(4) - 3 },
        Topology::Compact => Size { states: count, arcs: count.saturating_mul(3) - 2 },
        Topology::Minimal => Size { states: 1, arcs: count },
    };
    let arrays = build(iter::once(size), |_, out| {
        // The size has been checked, so the count fits.
        let classes = Classes { count: count as Label, blank };
        match topology {
            Topology::Standard => standard(classes, out),
            Topology::Modified => modified(classes, out),
            Topology::Compact => compact(classes, out),
            Topology::Minimal => minimal(classes, out),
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

fn standard(classes: Classes, out: &mut Writer<'_>) {
    for last in iter::once(classes.blank).chain(classes.tokens()) {
        out.state(0.0);
        for class in 0..classes.count {
            let output = if class == last || class == classes.blank { EPSILON } else { class };
            out.arc(Arc::new(class, output, classes.state(class)));
        }
    }
}

fn modified(classes: Classes, out: &mut Writer<'_>) {
    minimal(classes, out);
    enter_token_states(classes, out, |token| token);
}

fn compact(classes: Classes, out: &mut Writer<'_>) {
    out.state(0.0);
    out.arc(Arc::new(classes.blank, EPSILON, 0));
    enter_token_states(classes, out, |_| EPSILON);
}

fn minimal(classes: Classes, out: &mut Writer<'_>) {
    out.state(0.0);
    out.arc(Arc::new(classes.blank, EPSILON, 0));
    classes.tokens().for_each(|token| out.arc(Arc::new(token, token, 0)));
}

/// Adds the start's arcs to a state for each token, which returns by reading `exit(token)`.
fn enter_token_states(classes: Classes, out: &mut Writer<'_>, exit: fn(Label) -> Label) {
    classes.tokens().for_each(|token| out.arc(Arc::new(token, token, classes.state(token))));
    for token in classes.tokens() {
        out.state(NOT_FINAL);
        out.arc(Arc::new(token, EPSILON, classes.state(token)));
        out.arc(Arc::new(exit(token), EPSILON, 0));
    }
}
