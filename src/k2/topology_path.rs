//! Paths through k2's `ctc_topo` that hold each token for as long as it is read.

use super::arcs::{Batch, FINAL};
use super::operations::{WithMap, with_outputs};
use crate::formats::FormatError;
use crate::{Arc, Fsa, Label, NOT_FINAL, Result};

/// The linear graph of each string of classes, or an empty one, and what the topology writes for it.
pub fn paths<'a>(strings: impl Iterator<Item = Option<&'a [Label]>>) -> Result<WithMap> {
    let path = |classes: &[Label]| {
        let arcs = (0..).zip(classes).map(|(frame, &class)| {
            let is_held = frame > 0 && classes[frame as usize - 1] == class;
            (frame, Arc::new(class, if is_held { 0 } else { class }, frame + 1))
        });
        Fsa::new(classes.iter().map(|_| NOT_FINAL).chain([0.0]).collect(), arcs)
    };
    let fsas = strings.map(|classes| classes.map_or(Ok(Fsa::default()), path));
    with_outputs(&fsas.collect::<Result<Vec<_>>>()?, 0)
}

/// The row of `topology` for each of `labels`, which are those of [`paths`].
///
/// The state of a token has its id. A modified topology leaves it with the token's last frame.
pub fn rows(topology: Batch<'_>, labels: &[i32], is_modified: bool) -> Result<Vec<i32>> {
    let mut state = 0;
    let step = |(at, &label): (usize, &i32)| {
        let ends = label == FINAL || is_modified && labels.get(at + 1) != Some(&label);
        let source = std::mem::replace(&mut state, if ends { 0 } else { label });
        let is_step = |&row: &i32| {
            let fits =
                |&[_, next, own, _]: &[i32; 4]| own == label && (next == state || own == FINAL);
            topology.rows.get(row as usize).is_some_and(fits)
        };
        let leaving = topology.arc_splits.get(source as usize..).and_then(<[_]>::first_chunk);
        let found = leaving.and_then(|&[first, end]| (first..end).find(is_step));
        Ok(found.ok_or_else(|| FormatError::K2Arcs("this is not a CTC topology".into()))?)
    };
    labels.iter().enumerate().map(step).collect()
}
