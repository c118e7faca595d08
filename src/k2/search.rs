//! The search behind the k2 layer's `intersect_dense`: best paths and lattices in k2's layout.

use rayon::prelude::*;

use super::arcs::{Batch, Ends, FINAL, ScoredGraph, Table};
use super::topology_lattice::{TopologyLattice, topology_lattice};
use crate::algo::{self, ArcId, Direction, Mapped, Semiring};
use crate::threads::in_order;
use crate::{
    Arc, DecodeOptions, Decoder, EPSILON, Emissions, Float, Fsa, NOT_FINAL, Ragged, Result,
    SearchWarning, Side, StateId,
};

/// The graphs of a batch, prepared for beam search.
#[derive(Debug)]
pub struct Searcher(Vec<(Option<Decoder>, ScoredGraph)>);

/// A graph for each segment, with an arc for each frame and one that ends each path. Its scores are
/// left to the caller, who needs their gradients.
#[derive(Debug)]
pub struct Intersection {
    pub table: Table,
    /// For each row, the searched rows that it stands for: any that take no frame, and then its own.
    /// That is -1 where a partial path ends.
    pub steps: Ragged<i32>,
    /// The frame of each row.
    pub frames: Vec<i32>,
    /// Those of each segment.
    pub warnings: Vec<Vec<SearchWarning>>,
}

/// What a search found: an acceptor of classes, sorted topologically, whose arc map leads to the graph.
struct Paths {
    found: Mapped,
    partial: bool,
    /// How far below the best a path may end, if there is more than the best.
    beam: Option<f32>,
}

/// One graph of an [`Intersection`].
#[derive(Default)]
struct Part {
    fsa: Fsa,
    steps: Ragged<i32>,
    frames: Vec<i32>,
    warnings: Vec<SearchWarning>,
}

impl Searcher {
    /// # Errors
    /// As for [`Batch::to_scored_graphs`].
    pub fn new(batch: Batch<'_>) -> Result<Self> {
        let prepare = |graph: ScoredGraph| {
            let has_states = graph.fsa.num_states() > 0;
            Ok((has_states.then(|| Decoder::new(graph.fsa.clone(), None)).transpose()?, graph))
        };
        batch.to_scored_graphs(f32::max)?.into_iter().map(prepare).collect::<Result<_>>().map(Self)
    }

    /// Searches each segment, whose utterance `utterances` gives, in its own graph or in the only one.
    /// It finds a lattice if the options ask for one, and else the best path.
    ///
    /// # Errors
    /// As for [`decode`](crate::decode).
    ///
    /// # Panics
    /// If a segment has no graph or no utterance.
    pub fn intersect<F: Float>(
        &self,
        emissions: &Emissions<'_, F>,
        utterances: &[usize],
        options: &DecodeOptions,
        allow_partial: bool,
    ) -> Result<Intersection> {
        let options = options.clone().prefer_complete(true).logits(false);
        let search = |(segment, &utterance): (usize, &usize)| {
            let (decoder, graph) = &self.0[if self.0.len() == 1 { 0 } else { segment }];
            let Some(decoder) = decoder else { return Ok(Part::default()) };
            let (paths, warnings) = search(decoder, emissions, utterance, &options)?;
            if paths.partial && !allow_partial {
                return Ok(Part::default());
            }
            let part = paths.into_part(graph)?;
            let reads_all = part.frames.last() == Some(&(emissions.lengths()[utterance] as i32));
            Ok(if reads_all { Part { warnings, ..part } } else { Part::default() })
        };
        let parts: Result<_> =
            in_order(utterances.par_iter().enumerate().with_max_len(1).map(search));
        let (mut fsas, mut steps, mut frames, mut warnings) =
            (Vec::new(), Ragged::default(), Vec::new(), Vec::new());
        for part in parts? {
            fsas.push(part.fsa);
            part.steps.iter().try_for_each(|rows| steps.push(rows.iter().copied()))?;
            frames.extend(part.frames);
            warnings.push(part.warnings);
        }
        Ok(Intersection { table: Table::of_classes(&fsas, Ends::Arcs)?, steps, frames, warnings })
    }
}

/// The lattices of k2's `ctc_topo` with these `classes`. In place of its steps, each row has its output.
///
/// # Errors
/// As for [`decode`](crate::decode).
pub fn intersect_topology<F: Float>(
    classes: usize,
    emissions: &Emissions<'_, F>,
    utterances: &[usize],
    options: &DecodeOptions,
) -> Result<Intersection> {
    let build = |&utterance: &usize| topology_lattice(emissions, utterance, classes, options);
    let lattices = in_order(utterances.par_iter().with_max_len(1).map(build))?;
    let (mut fsas, mut outputs, mut frames, mut warnings) =
        (Vec::new(), Ragged::default(), Vec::new(), Vec::new());
    for lattice in lattices {
        let TopologyLattice { fsa, frames: of_states, warning } = lattice;
        for state in fsa.states() {
            let written = fsa.arcs_from(state).iter().map(|arc| arc.output.cast_signed().max(0));
            for output in written.chain((fsa.final_score(state) != NOT_FINAL).then_some(FINAL)) {
                outputs.push([output])?;
                frames.push(of_states[state as usize] as i32);
            }
        }
        warnings.push(Vec::from_iter(warning));
        fsas.push(fsa);
    }
    Ok(Intersection {
        table: Table::of_classes(&fsas, Ends::Scores)?,
        steps: outputs,
        frames,
        warnings,
    })
}

fn search<F: Float>(
    decoder: &Decoder,
    emissions: &Emissions<'_, F>,
    utterance: usize,
    options: &DecodeOptions,
) -> Result<(Paths, Vec<SearchWarning>)> {
    let stream = decoder.search(emissions, utterance, options)?;
    if stream.makes_lattice() {
        let lattice = stream.finish_lattice()?;
        let fsa = algo::project(lattice.fsa(), Side::Input).fsa;
        let found =
            Mapped { fsa, arc_map: lattice.arcs().iter().map(|arc| arc.graph_arc).collect() };
        let paths = Paths { found, partial: lattice.is_partial(), beam: Some(lattice.beam()) };
        return Ok((paths, lattice.warnings().into()));
    }
    let best = stream.finish()?;
    let classes: Vec<_> =
        best.arcs.iter().map(|&arc| decoder.graph().arcs()[arc as usize].input).collect();
    let found = Mapped { fsa: Fsa::linear(&classes)?, arc_map: best.arcs };
    Ok((Paths { found, partial: best.partial, beam: None }, Vec::new()))
}

impl Paths {
    /// Joins the arcs that take no frame to the next, and turns final scores into arcs.
    fn into_part(self, graph: &ScoredGraph) -> Result<Part> {
        let Mapped { fsa, arc_map: joined } =
            algo::remove_epsilon_forward(&self.found.fsa, Semiring::Tropical, Semiring::Tropical)?;
        let alphas = algo::shortest_distance(&fsa, Semiring::Tropical, Direction::Forward)?;
        let total = alphas.total();
        let graph_arc = |&arc: &ArcId| self.found.arc_map[arc as usize] as usize;
        let row = |arc: &ArcId| graph.arc_rows[graph_arc(arc)];
        let state_after =
            |path: &[ArcId]| path.last().map(|arc| graph.fsa.arcs()[graph_arc(arc)].next);

        let (mut part, mut arcs) = (Part::default(), Ragged::default());
        // For each state, its frame and its state in the graph.
        let mut places: Vec<(i32, StateId)> = vec![(0, 0); fsa.num_states()];
        for state in fsa.states() {
            let (frame, graph_state) = places[state as usize];
            for (position, arc) in fsa.numbered_arcs_from(state) {
                let path = joined.arcs.row(position);
                places[arc.next as usize] = (frame + 1, state_after(path).unwrap_or(graph_state));
                arcs.push_value(*arc);
                part.steps.push(path.iter().map(row))?;
            }
            if fsa.final_score(state) != NOT_FINAL {
                let path = joined.finals.row(state);
                let shortfall =
                    total - alphas.values()[state as usize] - f64::from(fsa.final_score(state));
                for end in
                    self.final_rows(graph, state_after(path).unwrap_or(graph_state), shortfall)
                {
                    arcs.push_value(Arc::new(EPSILON, EPSILON, fsa.states().end));
                    part.steps.push(path.iter().map(row).chain([end]))?;
                }
            }
            arcs.end_row()?;
            part.frames.resize(part.steps.len(), frame);
        }
        arcs.end_row()?;
        let final_scores = fsa.states().map(|_| NOT_FINAL).chain([0.0]).collect();
        Ok(Part { fsa: Fsa::from_valid_rows(arcs, final_scores), ..part })
    }

    /// The rows that end a path at `state` within the beam, given the `shortfall` of the best of them.
    /// There may be several, with different words.
    fn final_rows(&self, graph: &ScoredGraph, state: StateId, shortfall: f64) -> Vec<i32> {
        let (ends, best) = (graph.final_rows.row(state).iter(), graph.fsa.final_score(state));
        let room = self.beam.map_or(0.0, |beam| (f64::from(beam) - shortfall).max(0.0));
        let within =
            ends.filter(|&&(_, score)| score > NOT_FINAL && f64::from(best - score) <= room);
        let most = if self.beam.is_some() { usize::MAX } else { 1 };
        if self.partial { vec![-1] } else { within.map(|&(row, _)| row).take(most).collect() }
    }
}
