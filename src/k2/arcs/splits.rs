//! Checking arcs that come from outside, and finding where each graph and state starts among them.

use super::{FINAL, Row};
use crate::Result;
use crate::formats::{FormatError, SPARE_STATES};

/// Where the states of each graph start, and the arcs of each state. Each ends with the total.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splits {
    pub states: Vec<i32>,
    pub arcs: Vec<i32>,
    /// The states that a reader may still make beyond two for each arc.
    spare_states: usize,
}

impl Splits {
    pub(super) fn new() -> Self {
        Self { states: vec![0], arcs: vec![0], spare_states: SPARE_STATES }
    }

    /// Checks the arcs of one graph, whose last state is the one that ends it.
    ///
    /// # Errors
    /// If they are not a valid k2 graph.
    pub fn of_graph(rows: &[Row]) -> Result<Self> {
        let largest = rows.iter().map(|row| i64::from(row[0].max(row[1]))).max();
        let has_end = rows.iter().any(|row| row[2] == FINAL);
        let mut splits = Self::new();
        splits.push_graph(rows, largest.map_or(0, |state| state + if has_end { 1 } else { 2 }))?;
        Ok(splits)
    }

    /// Checks a batch as `Fsa.as_dict` stores it: the number of graphs, a 0, the first state and the
    /// first arc of each graph, and the rows. Also gives the position at which those start.
    ///
    /// # Errors
    /// If the offsets do not fit the rows, or those are not valid k2 graphs.
    pub fn of_stored_batch(stored: &[i32]) -> Result<(Self, usize)> {
        let mismatch = || {
            FormatError::K2Arcs("the offsets of this stored batch do not match its length".into())
        };
        let parts = || {
            let offsets = usize::try_from(*stored.first()?).ok()? + 1;
            let (states, rest) = stored.get(2..)?.split_at_checked(offsets)?;
            let (arcs, rest) = rest.split_at_checked(offsets)?;
            let (rows, []) = rest.as_chunks() else { return None };
            (arcs[0] == 0 && arcs[offsets - 1] as usize == rows.len())
                .then_some((states, arcs, rows))
        };
        let (states, arcs, rows) = parts().ok_or_else(mismatch)?;
        let mut splits = Self::new();
        for (states, arcs) in states.windows(2).zip(arcs.windows(2)) {
            let rows = rows.get(arcs[0] as usize..arcs[1] as usize).ok_or_else(mismatch)?;
            splits.push_graph(rows, i64::from(states[1]) - i64::from(states[0]))?;
        }
        Ok((splits, stored.len() - rows.as_flattened().len()))
    }

    pub(super) fn push_graph(&mut self, rows: &[Row], states: i64) -> Result<(), FormatError> {
        let (last, mut previous) = (states - 1, 0);
        for (position, &[source, next, label, _]) in rows.iter().enumerate() {
            let problem = match (i64::from(source), i64::from(next)) {
                _ if source < std::mem::replace(&mut previous, source) => {
                    "is out of the order of the sources"
                }
                (_, next) if !(0..=last).contains(&next) => "enters no state of the graph",
                (source, _) if source >= last => "does not leave a state before the last",
                (_, next) if (label == FINAL) != (next == last) => {
                    "must have the label -1 if and only if it ends the graph"
                }
                _ if label < FINAL => "has a label below -1",
                _ => continue,
            };
            return Err(FormatError::K2Arcs(format!(
                "arc {position}, [{source}, {next}, {label}], {problem}"
            )));
        }
        let negative = |_| FormatError::K2Arcs(format!("a graph cannot have {states} states"));
        let states = usize::try_from(states).map_err(negative)?;
        let huge = FormatError::HugeState { state: last as u32, lines: rows.len() };
        self.spare_states =
            self.spare_states.checked_sub(states.saturating_sub(2 * rows.len())).ok_or(huge)?;
        let (first_arc, mut arcs) = (self.arcs[self.arcs.len() - 1], 0);
        self.arcs.extend((0..states).map(|state| {
            arcs += rows[arcs..].iter().take_while(|row| row[0] as usize == state).count();
            first_arc + arcs as i32
        }));
        self.states.push(self.arcs.len() as i32 - 1);
        Ok(())
    }
}
