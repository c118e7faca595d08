use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x4};

use super::size;
use crate::fsa::{Arrays, TopologyRule, Writer, build};
use crate::{Arc, EPSILON, FsaError, Label, NOT_FINAL, StateId, TokenIds, Topology};

pub(super) fn compile(targets: &TokenIds, topology: Topology) -> Result<Arrays, FsaError> {
    let sizes = targets.iter().map(|target| size(target, topology));
    let blank = targets.blank();
    // One closure for each layout, so that each gets a loop of its own with no test inside.
    match topology.rule() {
        rule if rule.has_skip_arcs() => build(
            sizes,
            |i, out| dispatch!(Level::baseline(), simd => with_skips(simd, &targets[i], blank, rule, out)),
        ),
        rule if rule.tokens_loop => build(sizes, |i, out| with_epsilons(&targets[i], blank, out)),
        _ => build(sizes, |i, out| without_loops(&targets[i], blank, out)),
    }
}

/// Stores limit the speed, so each arc is made in one vector. ε has all bits set, so `|` puts it in.
#[inline(always)]
fn with_skips<S: Simd>(
    simd: S,
    target: &[Label],
    blank: Label,
    rule: TopologyRule,
    out: &mut Writer<'_>,
) {
    let (Some(&first), Some(&last)) = (target.first(), target.last()) else {
        return write_last_state(blank, 0, out);
    };
    let arc = |input, output, next| u32x4::simd_from(simd, [input, output, next, 0]);
    let labels = |token| u32x4::splat(simd, token) & arc(!0, !0, 0);
    let (mut to_blank, mut token_state) = (arc(blank, EPSILON, 0), arc(0, 0, 1));
    let mut to_token = labels(first) | token_state;
    for &[token, next] in target.array_windows() {
        token_state += arc(0, 0, 2);
        let (to_next_blank, to_next) = (to_blank + arc(0, 0, 2), labels(next) | token_state);
        let arcs = [to_blank, to_token, to_next_blank, to_token | arc(0, EPSILON, 0), to_next];
        out.inner_states([0, 2]);
        out.arc_bits(arcs.map(Into::into), 4 + usize::from(rule.may_skip_blank(token, next)));
        (to_blank, to_token) = (to_next_blank, to_next);
    }
    let state = 2 * target.len() as StateId - 1;
    write_blank_state(last, blank, state - 1, out);
    out.state(0.0);
    out.arc(Arc::new(blank, EPSILON, state + 1));
    out.arc(Arc::new(last, EPSILON, state));
    write_last_state(blank, state + 1, out);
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

/// The blank state after the last token.
#[inline(always)]
fn write_last_state(blank: Label, state: StateId, out: &mut Writer<'_>) {
    out.state(0.0);
    out.arc(Arc::new(blank, EPSILON, state));
}
