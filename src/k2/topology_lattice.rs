//! The lattice of the standard CTC topology, from its rule. The graph would have an arc for each pair of
//! classes, and a search would try them all.

use crate::search::{Classes, FrameReader};
use crate::{
    Arc, DecodeError, DecodeOptions, EPSILON, Emissions, Float, Fsa, Label, NOT_FINAL, Ragged,
    Result, SearchWarning, StateId,
};

/// The blank, as in k2.
const BLANK: Label = 0;
/// A beam that gives too many arcs is multiplied by this, from at most the widest down to the narrowest.
const NARROWING: f32 = 0.8;
const MAX_BEAM: f32 = 40.0;
const MIN_BEAM: f32 = 0.01;

/// A lattice whose states are in order of their frames. Its arcs have no scores.
pub(crate) struct TopologyLattice {
    pub(crate) fsa: Fsa,
    /// The frames before each state.
    pub(crate) frames: Vec<usize>,
    pub(crate) warning: Option<SearchWarning>,
}

/// A class of a frame, and how far its score lies below the best there.
type Choice = (f64, Label);

/// Any class may follow any, so the best path through two classes of adjacent frames falls short of the
/// best of all by the sum of what each does.
pub(crate) fn topology_lattice<F: Float>(
    emissions: &Emissions<'_, F>,
    utterance: usize,
    classes: usize,
    options: &DecodeOptions,
) -> Result<TopologyLattice> {
    options.check()?;
    let found = emissions.shape()[2];
    if found < classes {
        return Err(DecodeError::TooFewClasses { found, largest: classes as Label - 1 }.into());
    }
    let (mut beam, max_arcs) = options.lattice_limits();
    let (mut choices, mut own) = (Ragged::default(), Vec::<Choice>::new());
    let mut rows = vec![vec![(0.0, BLANK)]];
    FrameReader::new(&Classes::default(), Some(false)).read_all(
        emissions,
        utterance,
        |frame, _| {
            let scores = frame.scores[..classes].iter().map(|score| score.wide());
            let best = scores.clone().fold(f64::NEG_INFINITY, f64::max);
            own.clear();
            own.extend(
                scores
                    .map(|score| best - score)
                    .zip(0..)
                    .filter(|&(loss, _)| loss <= beam.into() && loss.is_finite()),
            );
            own.sort_by(|a, b| a.0.total_cmp(&b.0));
            let within = own.partition_point(|&(loss, _)| loss <= options.beam_width().into());
            rows.push(own[..options.clamp_active(within).min(own.len())].into());
            Ok(())
        },
    )?;
    if rows.iter().any(Vec::is_empty) {
        return Ok(TopologyLattice { fsa: Fsa::default(), frames: Vec::new(), warning: None });
    }
    let mut warning = None;
    while beam > 0.0 && count_arcs(&rows, beam) > max_arcs {
        beam = if beam > MIN_BEAM { beam.min(MAX_BEAM) * NARROWING } else { 0.0 };
        warning = Some(SearchWarning::NarrowedLattice { max_arcs, beam });
    }
    let keeps_best_alone = beam == 0.0 && warning.is_some();
    for row in &rows {
        choices.push(
            within(row, beam.into())
                .iter()
                .take(if keeps_best_alone { 1 } else { usize::MAX })
                .copied(),
        )?;
    }

    let (mut arcs, mut frames) = (Ragged::default(), Vec::new());
    for (frame, row) in choices.iter().enumerate() {
        let first = (frames.len() + row.len()) as StateId;
        let next = if frame + 1 < choices.len() { choices.row(frame as u32 + 1) } else { &[] };
        for &(loss, held) in row {
            let arc = |(state, &(_, class)): (StateId, &Choice)| {
                Arc::new(class, if [BLANK, held].contains(&class) { EPSILON } else { class }, state)
            };
            arcs.push((first..).zip(within(next, f64::from(beam) - loss)).map(arc))?;
            frames.push(frame);
        }
    }
    let final_scores =
        frames.iter().map(|&frame| if frame + 1 == rows.len() { 0.0 } else { NOT_FINAL }).collect();
    Ok(TopologyLattice { fsa: Fsa::from_rows(arcs, final_scores)?, frames, warning })
}

fn within(choices: &[Choice], beam: f64) -> &[Choice] {
    &choices[..choices.partition_point(|&(loss, _)| loss <= beam)]
}

fn count_arcs(rows: &[Vec<Choice>], beam: f32) -> usize {
    let between = |pair: &[Vec<Choice>]| -> usize {
        pair[0].iter().map(|(loss, _)| within(&pair[1], f64::from(beam) - loss).len()).sum()
    };
    rows.windows(2).map(between).sum()
}
