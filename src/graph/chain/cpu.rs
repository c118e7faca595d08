use super::size;
use crate::fsa::{Arrays, TopologyRule, Writer, build};
use crate::{Arc, EPSILON, FsaError, Label, NOT_FINAL, StateId, TokenIds, Topology};

pub(super) fn compile(targets: &TokenIds, topology: Topology) -> Result<Arrays, FsaError> {
    let sizes = targets.iter().map(|target| size(target, topology));
    let blank = targets.blank();
    // One closure for each layout, so that each gets a loop of its own with no test inside.
    match topology.rule() {
        rule if rule.has_skip_arcs() => {
            build(sizes, |i, out| with_skips(&targets[i], blank, rule, out))
        }
        rule if rule.tokens_loop => build(sizes, |i, out| with_epsilons(&targets[i], blank, out)),
        _ => build(sizes, |i, out| without_loops(&targets[i], blank, out)),
    }
}

#[inline(always)]
fn with_skips(target: &[Label], blank: Label, rule: TopologyRule, out: &mut Writer<'_>) {
    let mut state = 0;
    for &[token, next] in target.array_windows() {
        write_blank_state(token, blank, state, out);
        write_token_state(token, blank, state + 1, NOT_FINAL, out);
        if rule.may_skip_blank(token, next) {
            out.arc(Arc::new(next, next, state + 3));
        }
        state += 2;
    }
    if let Some(&token) = target.last() {
        write_blank_state(token, blank, state, out);
        write_token_state(token, blank, state + 1, 0.0, out);
        state += 2;
    }
    write_last_state(blank, state, out);
}

#[inline(always)]
fn with_epsilons(target: &[Label], blank: Label, out: &mut Writer<'_>) {
    let mut state = 0;
    for &token in target {
        write_blank_state(token, blank, state, out);
        out.state(NOT_FINAL);
        out.arc(Arc::new(token, EPSILON, state + 1));
        out.arc(Arc::new(EPSILON, EPSILON, state + 2));
        state += 2;
    }
    write_last_state(blank, state, out);
}

#[inline(always)]
fn without_loops(target: &[Label], blank: Label, out: &mut Writer<'_>) {
    for (state, &token) in (0..).zip(target) {
        write_blank_state(token, blank, state, out);
    }
    write_last_state(blank, target.len() as StateId, out);
}

/// The blank state before `token`.
#[inline(always)]
fn write_blank_state(token: Label, blank: Label, state: StateId, out: &mut Writer<'_>) {
    out.state(NOT_FINAL);
    out.arc(Arc::new(blank, EPSILON, state));
    out.arc(Arc::new(token, token, state + 1));
}

/// The state of `token`, without its skip arc.
#[inline(always)]
fn write_token_state(token: Label, blank: Label, state: StateId, end: f32, out: &mut Writer<'_>) {
    out.state(end);
    out.arc(Arc::new(blank, EPSILON, state + 1));
    out.arc(Arc::new(token, EPSILON, state));
}

/// The blank state after the last token.
#[inline(always)]
fn write_last_state(blank: Label, state: StateId, out: &mut Writer<'_>) {
    out.state(0.0);
    out.arc(Arc::new(blank, EPSILON, state));
}
