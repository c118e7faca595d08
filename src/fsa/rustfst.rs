//! Conversion to and from rustfst's graphs.

use rustfst::prelude::{
    CoreFst, ExpandedFst, MutableFst, Semiring, StateIterator, Tr, Trs, VectorFst,
};

use super::{Arc, Fsa, FsaError, NOT_FINAL};
use crate::threads::check_interrupt_at;
use crate::{Error, Result};

impl Fsa {
    /// This graph in rustfst's terms: labels are one higher, so that 0 is ε, and weights are
    /// costs. `W` is its tropical or its log weight.
    ///
    /// # Errors
    /// If rustfst refuses the graph.
    pub fn to_rustfst<W: Semiring<Type = f32>>(&self) -> Result<VectorFst<W>> {
        let mut fst = VectorFst::new();
        fst.add_states(self.num_states());
        if self.num_states() > 0 {
            fst.set_start(0).map_err(rustfst_error)?;
        }
        for (source, arc) in self.arcs_with_sources() {
            let (input, output) = (arc.input.wrapping_add(1), arc.output.wrapping_add(1));
            let tr = Tr::new(input, output, W::new(0.0 - arc.score), arc.next);
            fst.add_tr(source, tr).map_err(rustfst_error)?;
        }
        for state in self.states().filter(|&state| self.final_score(state) != NOT_FINAL) {
            fst.set_final(state, W::new(0.0 - self.final_score(state))).map_err(rustfst_error)?;
        }
        Ok(fst)
    }

    /// The reverse of [`to_rustfst`](Self::to_rustfst). The start state is swapped with state 0.
    ///
    /// # Errors
    /// As for [`new`](Self::new), or if the start state does not exist.
    pub fn from_rustfst<W: Semiring<Type = f32>>(fst: &VectorFst<W>) -> Result<Self> {
        let Some(start) = fst.start() else { return Ok(Self::default()) };
        let mut final_scores = Vec::with_capacity(fst.num_states());
        let mut arcs = Vec::new();
        for state in fst.states_iter() {
            check_interrupt_at(state as usize);
            let cost = fst.final_weight(state).map_err(rustfst_error)?;
            final_scores.push(cost.map_or(NOT_FINAL, |cost| 0.0 - cost.value()));
            for tr in fst.get_trs(state).map_err(rustfst_error)?.trs() {
                let arc =
                    Arc::new(tr.ilabel.wrapping_sub(1), tr.olabel.wrapping_sub(1), tr.nextstate);
                arcs.push((state, arc.with_score(0.0 - tr.weight.value())));
            }
        }
        Self::new(final_scores, arcs)?.with_start(start)
    }
}

fn rustfst_error(error: impl ToString) -> Error {
    FsaError::Rustfst(error.to_string()).into()
}
