//! The labels of a file whose numbering the caller has not named. No label may change on the way to
//! a file and back, whether a command or the library wrote it.

use super::{Format, GraphFormat, Numbering};
use crate::formats::FormatError;
use crate::{Arc, EPSILON, Fsa, Label, Result};

/// What `ctcgraph compile` and OpenFst's recipes write for the blank 0.
const SHIFTED_BLANK: Label = 1;

impl GraphFormat<'_> {
    /// Checks that OpenFst, and a read with the same defaults, would take `fsa` for what it is.
    pub(super) fn check_defaults(&self, fsa: &Fsa) -> Result<(), FormatError> {
        let has = |is_it: fn(&Arc) -> bool| fsa.arcs().iter().any(is_it);
        let is_openfst = self.format == Format::OpenFst;
        let problem = match (self.has_default_input, self.has_default_output) {
            _ if self.format == Format::Fst => return Ok(()),
            (true, _) if is_openfst && has(|arc| arc.input == 0) => {
                "token 0 would be written as epsilon"
            }
            (_, true) if !self.acceptor && has(|arc| arc.output == 0) => {
                "output 0 would be written as epsilon"
            }
            (true, _) if has(|arc| arc.input == EPSILON) => "epsilon would be read back as token 0",
            (true, _) if is_openfst && ctc_blank(fsa).is_some() => {
                "the blank would be taken for a shifted one"
            }
            _ => return Ok(()),
        };
        Err(FormatError::LabelsNeeded(problem))
    }

    /// `fsa` has been read with the default numbering. A CTC graph shows by its blank whether that was
    /// the right one.
    pub(super) fn correct_defaults(&self, fsa: Fsa) -> Result<Fsa> {
        let is_loop = |arc: &Arc| arc.next == 0 && arc.input > 0 && arc.output == EPSILON;
        let may_be_shifted = fsa.num_states() > 0 && fsa.arcs_from(0).iter().any(is_loop);
        if self.format != Format::OpenFst || !self.has_default_input || !may_be_shifted {
            return Ok(fsa);
        }
        // Until its blank is known, an ε of the file is token 0.
        let unshifted = |label| Numbering::Shifted.label(label).unwrap_or(EPSILON);
        let shifted = relabel(&fsa, |arc| (unshifted(arc.input), arc.output))?;
        match ctc_blank(&shifted).map(|blank| blank + 1) {
            None => Ok(fsa),
            Some(SHIFTED_BLANK) => {
                let are_tokens =
                    fsa.arcs().iter().all(|arc| [EPSILON, arc.input].contains(&arc.output));
                let shifts =
                    |arc: &Arc| are_tokens && self.has_default_output && arc.output != EPSILON;
                relabel(&shifted, |arc| {
                    (arc.input, if shifts(arc) { arc.input } else { arc.output })
                })
            }
            Some(_) => {
                Err(FormatError::LabelsNeeded("this CTC graph may or may not have shifted labels")
                    .into())
            }
        }
    }
}

/// The class that the start state reads for as long as it likes, if each state can go on to read it.
fn ctc_blank(fsa: &Fsa) -> Option<Label> {
    let is_pause = |arc: &&Arc| {
        arc.next == 0 && arc.input != EPSILON && arc.output == EPSILON && arc.score == 0.0
    };
    let blank =
        fsa.states().next().and_then(|start| fsa.arcs_from(start).iter().find(is_pause))?.input;
    let can_pause =
        |state| fsa.arcs_from(state).iter().any(|arc| [blank, EPSILON].contains(&arc.input));
    fsa.states().all(can_pause).then_some(blank)
}

fn relabel(fsa: &Fsa, labels: impl Fn(&Arc) -> (Label, Label)) -> Result<Fsa> {
    let arcs = fsa.arcs_with_sources().map(|(source, arc)| {
        let (input, output) = labels(&arc);
        (source, Arc { input, output, ..arc })
    });
    Fsa::new(fsa.final_scores().to_vec(), arcs)
}
