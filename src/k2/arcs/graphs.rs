//! Between k2's arcs and our graphs.

use super::{FINAL, NO_FRAME, Row, score_of};
use crate::formats::FormatError;
use crate::fsa::{Size, reserve};
use crate::{Arc, EPSILON, Fsa, Label, MAX_ID, NOT_FINAL, Ragged, Result, StateId, WILDCARD};

/// A label of k2's as one of ours, such that [`decode_label`] gives it back. 0 is ε, and the order by
/// which arcs are sorted is k2's.
#[inline]
pub fn encode_label(label: i32) -> Label {
    match label {
        0 => EPSILON,
        FINAL => WILDCARD,
        NO_FRAME => MAX_ID,
        _ => label.cast_unsigned(),
    }
}

/// The reverse of [`encode_label`].
#[inline]
pub fn decode_label(label: Label) -> i32 {
    match label {
        EPSILON => 0,
        WILDCARD => FINAL,
        MAX_ID => NO_FRAME,
        _ => label.cast_signed(),
    }
}

/// A batch in k2's layout, whose rows the user may have edited in place.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The first state of each graph, and then the number of states.
    pub state_splits: &'a [i32],
    /// The first arc of each state, and then the number of arcs.
    pub arc_splits: &'a [i32],
    pub rows: &'a [Row],
}

/// A graph with final scores, and the rows that it was made of.
#[derive(Debug)]
pub struct ScoredGraph {
    pub fsa: Fsa,
    /// The row of each arc.
    pub arc_rows: Vec<i32>,
    /// For each state, the rows that end the graph there, with their scores.
    pub final_rows: Ragged<(i32, f32)>,
}

impl Batch<'_> {
    /// Graphs with the same states and arcs, whose last state is final. `labels` is given the
    /// position and the label of each row. Scores are copied unchecked.
    ///
    /// # Errors
    /// If the splits do not fit the rows, or a row names no state or has a label out of range.
    pub fn to_fsas(&self, labels: impl Fn(usize, i32) -> (Label, Label)) -> Result<Vec<Fsa>> {
        let to_fsa = |splits: &[i32]| {
            let states = splits.len() - 1;
            let (first, end) = (splits[0] as usize, splits[states] as usize);
            let rows = self.rows.get(first..end).ok_or_else(damaged)?;
            let mut arcs = reserve(rows.len())?;
            for (position, row) in (first..).zip(rows) {
                let (input, output) = labels(position, label_of(row, position, states)?);
                arcs.push(Arc { input, output, next: row[1] as StateId, score: score_of(row) });
            }
            let starts = splits.iter().map(|start| start.wrapping_sub(splits[0]).cast_unsigned());
            let mut final_scores = vec![NOT_FINAL; states];
            if let [_, .., last] = &mut final_scores[..] {
                *last = 0.0;
            }
            Ok(Fsa::from_valid_rows(Ragged::from_parts(starts.collect(), arcs)?, final_scores))
        };
        self.graphs().map(|splits| to_fsa(splits?)).collect()
    }

    /// The arc splits of each graph.
    pub(super) fn graphs(&self) -> impl Iterator<Item = Result<&[i32], FormatError>> {
        self.state_splits.array_windows().map(|&[first, end]| {
            let splits = self.arc_splits.get(first as usize..=end as usize);
            splits.filter(|splits| !splits.is_empty()).ok_or_else(damaged)
        })
    }

    /// Acceptors of frames, without the last state. 0 is the blank, and the scores of the rows that
    /// end a graph at one state are combined by `plus`.
    ///
    /// # Errors
    /// As for [`to_fsas`](Self::to_fsas), or if a score is NaN or +∞.
    pub fn to_scored_graphs(&self, plus: impl Fn(f32, f32) -> f32) -> Result<Vec<ScoredGraph>> {
        let class = |label: i32| if label < 0 { EPSILON } else { label.cast_unsigned() };
        let mut rows = 0..;
        let convert = |fsa: Fsa| {
            let last = fsa.states().end.saturating_sub(1);
            let mut arcs = Ragged::reserved(last as usize, fsa.num_arcs())?;
            let (mut arc_rows, mut final_rows) = (reserve(fsa.num_arcs())?, Ragged::default());
            for state in 0..last {
                for (arc, row) in fsa.arcs_from(state).iter().zip(&mut rows) {
                    if arc.next == last {
                        final_rows.push_value((row, arc.score));
                    } else {
                        arcs.push_value(*arc);
                        arc_rows.push(row);
                    }
                }
                arcs.end_row()?;
                final_rows.end_row()?;
            }
            let sum = |ends: &[(i32, f32)]| ends.iter().map(|end| end.1).fold(NOT_FINAL, &plus);
            let fsa = Fsa::from_rows(arcs, final_rows.iter().map(sum).collect())?;
            Ok(ScoredGraph { fsa, arc_rows, final_rows })
        };
        self.to_fsas(|_, label| (class(label), class(label)))?.into_iter().map(convert).collect()
    }
}

/// As in k2, an arc into the last state has the label -1 whatever was assigned to it.
#[inline]
pub(super) fn label_of(
    &[source, next, label, _]: &Row,
    position: usize,
    states: usize,
) -> Result<i32> {
    let problem = match (next as usize, label) {
        (next, _) if next >= states => "enters no state of the graph",
        (next, _) if next + 1 == states => return Ok(FINAL),
        (_, FINAL) => "has the label -1, but does not end the graph",
        (_, label) if label < NO_FRAME || label >= MAX_ID as i32 => "has a label out of range",
        _ => return Ok(label),
    };
    let message = format!("arc {position}, [{source}, {next}, {label}], {problem}");
    Err(FormatError::K2Arcs(message).into())
}

pub(super) fn damaged() -> FormatError {
    FormatError::K2Arcs("the row splits of this graph do not match its arcs".into())
}

/// How graphs say where their paths end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ends {
    /// By final scores, each of which becomes an arc after the other arcs of its state.
    Scores,
    /// By arcs into final states with the score 0, as [`Batch::to_fsas`] makes them. Those states
    /// become the last one, and lose any arcs that an operation has given them.
    Arcs,
}

/// A [`Batch`] that owns its arrays.
#[derive(Debug)]
pub struct Table {
    pub state_splits: Vec<i32>,
    pub arc_splits: Vec<i32>,
    pub rows: Vec<Row>,
}

impl Table {
    /// `label` is called for each row in order, with the index of its graph and, unless the row
    /// stands for a final score, the position of its arc there and the arc. Just the rows that end a
    /// graph get the label -1: where `label` gives it for another, that gets 0.
    ///
    /// # Errors
    /// If there are more than 2³¹-1 states or rows.
    pub fn new(
        fsas: &[Fsa],
        ends: Ends,
        mut label: impl FnMut(usize, Option<(usize, &Arc)>) -> i32,
    ) -> Result<Self> {
        let is_final = |score: &&f32| **score != NOT_FINAL;
        let size = |fsa: &Fsa| {
            let finals = fsa.final_scores().iter().filter(is_final).count();
            Size::new(fsa.num_states() + 1, fsa.num_arcs() + finals)
        };
        let (states, arcs) = fsas.iter().map(size).sum::<Size>().check()?;
        let mut table =
            Self { state_splits: vec![0], arc_splits: reserve(states + 1)?, rows: reserve(arcs)? };
        table.arc_splits.push(0);
        for (graph, fsa) in fsas.iter().enumerate() {
            if fsa.num_states() > 0 {
                table.push_graph(fsa, ends, |arc| label(graph, arc));
            }
            table.state_splits.push(table.arc_splits.len() as i32 - 1);
        }
        Ok(table)
    }

    /// For graphs that read a class on each arc, so that 0 is the blank.
    pub(in crate::k2) fn of_classes(fsas: &[Fsa], ends: Ends) -> Result<Self> {
        Self::new(fsas, ends, |_, arc| arc.map_or(FINAL, |(_, arc)| arc.input.cast_signed()))
    }

    fn push_graph(
        &mut self,
        fsa: &Fsa,
        ends: Ends,
        mut label: impl FnMut(Option<(usize, &Arc)>) -> i32,
    ) {
        let is_merged =
            |&state: &StateId| ends == Ends::Arcs && fsa.final_score(state) != NOT_FINAL;
        let merged: Vec<StateId> = fsa.states().filter(is_merged).collect();
        let last = (fsa.num_states() - merged.len()) as i32;
        let number = |state: StateId| match merged.binary_search(&state) {
            Ok(_) => last,
            Err(merged_before) => (state as usize - merged_before) as i32,
        };
        let bits = |score: f32| score.to_bits().cast_signed();
        for (source, state) in (0..).zip(fsa.states().filter(|state| !is_merged(state))) {
            crate::threads::check_interrupt_at(state as usize);
            for (position, arc) in fsa.numbered_arcs_from(state) {
                let next = number(arc.next);
                let label = match label(Some((position as usize, arc))) {
                    _ if next == last => FINAL,
                    FINAL => 0,
                    label => label,
                };
                self.rows.push([source, next, label, bits(arc.score)]);
            }
            if fsa.final_score(state) != NOT_FINAL {
                label(None);
                self.rows.push([source, last, FINAL, bits(fsa.final_score(state))]);
            }
            self.arc_splits.push(self.rows.len() as i32);
        }
        self.arc_splits.push(self.rows.len() as i32);
    }
}
