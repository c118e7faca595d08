//! Lattice generation, with pruning as the search goes.
//!
//! The tokens of one frame are a *layer*, and a *link* is an arc between two tokens. A link's *cost*
//! is how far the best path through it lies below the best of all: Kaldi's `extra_cost`. During the
//! search, any active token may yet win, so all have the cost 0. Costs can then only rise, and a link
//! that is outside the beam is safe to drop.

use super::cycles::break_cycles;
use super::{Lattice, LatticeArc};
use crate::algo::{self, ArcId};
use crate::search::{Decoder, SearchWarning};
use crate::threads::check_interrupt_at;
use crate::{Arc, Fsa, NOT_FINAL, Ragged, Result, StateId};

/// Links are pruned when there are this many more than twice what the last pruning left.
const LINKS_BETWEEN_PRUNINGS: usize = 1 << 16;
/// Until the search ends, the limit on arcs is raised by this, for the links of tokens that will die.
const SPARE_LINKS: usize = 1 << 20;
const UNREACHED: f32 = f32::INFINITY;

/// `from` and `to` are positions in their layers.
#[derive(Clone, Copy)]
pub(in crate::search) struct Link {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) arc: ArcId,
    pub(crate) acoustic_score: f32,
    /// How much worse it is than the best link into its token. It is 0 for that one alone, so a beam
    /// of 0 leaves a single path, however many tie.
    pub(crate) slack: f32,
}

/// The numbers of links into a layer: first those from the layer before, then those that read ε.
#[derive(Clone, Copy, Default)]
struct Layer {
    emitting: usize,
    epsilon: usize,
}

/// A token of the last layer at which a path ends.
pub(in crate::search) struct End {
    pub(in crate::search) token: u32,
    pub(in crate::search) final_score: f32,
    /// How far its path lies below the best.
    pub(in crate::search) shortfall: f64,
}

pub(in crate::search) struct Recorder {
    requested_beam: f32,
    beam: f32,
    max_arcs: usize,
    links: Vec<Link>,
    layers: Vec<Layer>,
    newest: Layer,
    most_tokens: usize,
    prune_at: usize,
}

impl Recorder {
    pub(in crate::search) fn new(beam: f32, max_arcs: usize) -> Self {
        Self {
            requested_beam: beam,
            beam,
            max_arcs: max_arcs.min(i32::MAX as usize),
            links: Vec::new(),
            layers: Vec::new(),
            newest: Layer::default(),
            most_tokens: 0,
            prune_at: LINKS_BETWEEN_PRUNINGS,
        }
    }

    /// Adds the newest layer's links from the one before.
    #[inline]
    pub(in crate::search) fn add_emitting(&mut self, links: impl ExactSizeIterator<Item = Link>) {
        self.newest.emitting = links.len();
        self.links.extend(links);
    }

    pub(in crate::search) fn add_epsilon(&mut self, link: Link) {
        self.newest.epsilon += 1;
        self.links.push(link);
    }

    pub(in crate::search) fn end_layer(&mut self, tokens: usize) {
        self.layers.push(std::mem::take(&mut self.newest));
        self.most_tokens = self.most_tokens.max(tokens);
        if self.links.len() >= self.prune_at {
            self.prune(&vec![0.0; tokens], self.max_arcs + SPARE_LINKS);
            self.prune_at = 2 * self.links.len() + LINKS_BETWEEN_PRUNINGS;
        }
    }

    /// Drops the links outside the beam, which is narrowed if more than `max_links` would stay. `ends`
    /// has the costs of the last layer's tokens. Gives the cost of each link that is left.
    fn prune(&mut self, ends: &[f32], max_links: usize) -> Vec<f32> {
        let mut costs = self.sweep(ends);
        if costs.len() <= max_links || self.beam == 0.0 {
            return costs;
        }
        let (_, first_too_many, _) = costs.select_nth_unstable_by(max_links, f32::total_cmp);
        self.beam = first_too_many.next_down().max(0.0);
        self.sweep(ends)
    }

    /// One backward pass over all layers.
    fn sweep(&mut self, ends: &[f32]) -> Vec<f32> {
        let beam = self.beam.min(f32::MAX);
        let [mut costs, mut earlier] = [(); 2].map(|()| vec![UNREACHED; self.most_tokens]);
        ends.iter()
            .zip(&mut costs)
            .filter(|(end, _)| **end <= beam)
            .for_each(|(end, at)| *at = *end);
        // The links that stay are gathered at the end.
        let (links, mut link_costs) = (&mut self.links[..], Vec::new());
        let (mut unread, mut first_kept) = (links.len(), links.len());
        for (step, layer) in self.layers.iter_mut().rev().enumerate() {
            check_interrupt_at(step);
            relax_epsilon_links(&links[unread - layer.epsilon..unread], &mut costs, beam);
            let layer_end = first_kept;
            for (count, is_emitting) in [(&mut layer.epsilon, false), (&mut layer.emitting, true)] {
                let kept_before = link_costs.len();
                for position in (unread - *count..unread).rev() {
                    let link = links[position];
                    let cost = costs[link.to as usize] + link.slack;
                    if cost <= beam {
                        first_kept -= 1;
                        links[first_kept] = link;
                        link_costs.push(cost);
                        if is_emitting {
                            earlier[link.from as usize] = cost.min(earlier[link.from as usize]);
                        }
                    }
                }
                unread -= std::mem::replace(count, link_costs.len() - kept_before);
            }
            // A token within the beam has kept its best link, so this clears them all.
            links[first_kept..layer_end]
                .iter()
                .for_each(|link| costs[link.to as usize] = UNREACHED);
            std::mem::swap(&mut costs, &mut earlier);
        }
        self.links.drain(..first_kept);
        link_costs.reverse();
        link_costs
    }

    /// The first of `ends` is that of the best path.
    pub(in crate::search) fn finish(
        mut self,
        decoder: Decoder,
        ends: &[End],
        partial: bool,
    ) -> Result<Lattice> {
        let mut end_costs = vec![UNREACHED; self.most_tokens];
        ends.iter().for_each(|end| end_costs[end.token as usize] = worse_by(end.shortfall));
        end_costs[ends[0].token as usize] = 0.0;
        let costs = self.prune(&end_costs, self.max_arcs);
        let beam = self.beam.min(f32::MAX);
        let ends = ends.iter().filter(|end| end_costs[end.token as usize] <= beam);
        let (fsa, links, frames) = self.to_fsa(decoder.graph(), ends)?;
        let (fsa, links) = match self.layers.iter().all(|layer| layer.epsilon == 0) {
            true => (fsa, links),
            false => sorted(fsa, links, &costs)?,
        };

        let origin = |&link: &u32| {
            let Link { arc: graph_arc, acoustic_score, .. } = self.links[link as usize];
            let graph_score = decoder.graph().arcs()[graph_arc as usize].score;
            LatticeArc { graph_arc, frame: frames[link as usize], acoustic_score, graph_score }
        };
        let best = (0..).zip(&links).filter(|&(_, &link)| costs[link as usize] == 0.0);
        let Self { beam, max_arcs, .. } = self;
        let narrowed = (beam < self.requested_beam)
            .then_some(SearchWarning::NarrowedLattice { max_arcs, beam });
        Ok(Lattice {
            arcs: links.iter().map(origin).collect(),
            best_path: best.map(|(arc, _)| arc).collect(),
            frames: self.layers.len() - 1,
            warnings: narrowed.into_iter().collect(),
            decoder,
            fsa,
            partial,
            beam,
            max_arcs,
        })
    }

    /// A state for each token that has a link. Also gives the link of each arc, and the frame of each
    /// link.
    fn to_fsa<'a>(
        &self,
        graph: &Fsa,
        ends: impl Iterator<Item = &'a End>,
    ) -> Result<(Fsa, Vec<u32>, Vec<u32>)> {
        // The states of the tokens in this layer and the one before. Older entries are stale.
        let [mut states, mut earlier] = [(); 2].map(|()| vec![0; self.most_tokens]);
        let (mut num_states, mut rest): (StateId, _) = (1, &self.links[..]);
        let (mut endpoints, mut frames) =
            (Vec::with_capacity(rest.len()), Vec::with_capacity(rest.len()));
        for (frame, layer) in (0_u32..).zip(&self.layers) {
            check_interrupt_at(frame as usize);
            std::mem::swap(&mut states, &mut earlier);
            let (links, first_state);
            ((links, rest), first_state) =
                (rest.split_at(layer.emitting + layer.epsilon), num_states);
            for link in links {
                if states[link.to as usize] < first_state {
                    states[link.to as usize] = num_states;
                    num_states += 1;
                }
            }
            for (position, link) in links.iter().enumerate() {
                let is_emitting = position < layer.emitting;
                let sources = if is_emitting { &earlier } else { &states };
                endpoints.push((sources[link.from as usize], states[link.to as usize]));
                frames.push(frame - u32::from(is_emitting));
            }
        }
        let mut final_scores = vec![NOT_FINAL; num_states as usize];
        ends.for_each(|end| final_scores[states[end.token as usize] as usize] = end.final_score);
        let by_source = endpoints.iter().map(|&(source, _)| source).zip(0..);
        let (starts, links) = Ragged::<u32>::grouped(num_states as usize, by_source).into_parts();
        let to_arc = |&position: &u32| {
            let (link, (_, next)) = (self.links[position as usize], endpoints[position as usize]);
            let arc = graph.arcs()[link.arc as usize];
            Arc { next, score: arc.score + link.acoustic_score, ..arc }
        };
        let fsa = Fsa::from_parts(starts, final_scores, links.iter().map(to_arc).collect())?;
        Ok((fsa, links, frames))
    }
}

#[inline]
pub(crate) fn worse_by(difference: f64) -> f32 {
    (difference as f32).max(f32::MIN_POSITIVE)
}

/// Passes costs back along ε links, which are in no topological order, until none changes.
fn relax_epsilon_links(links: &[Link], costs: &mut [f32], beam: f32) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for link in links.iter().rev() {
            let cost = costs[link.to as usize] + link.slack;
            if cost <= beam && cost < costs[link.from as usize] {
                (costs[link.from as usize], has_changed) = (cost, true);
            }
        }
    }
}

/// Sorts the states of each frame topologically. `links` follow the arcs, and index `costs`.
fn sorted(mut fsa: Fsa, mut links: Vec<u32>, costs: &[f32]) -> Result<(Fsa, Vec<u32>)> {
    let select =
        |links: &[u32], arcs: &[ArcId]| arcs.iter().map(|&arc| links[arc as usize]).collect();
    if algo::epsilon_order(&fsa).is_err() {
        let costs: Vec<f32> = links.iter().map(|&link| costs[link as usize]).collect();
        let (acyclic, kept) = break_cycles(&fsa, &costs)?;
        let trimmed = algo::connect(&acyclic)?;
        links = select(&links, &kept);
        (fsa, links) = (trimmed.fsa, select(&links, &trimmed.arc_map));
    }
    let sorted = algo::top_sort(&fsa)?;
    Ok((sorted.fsa, select(&links, &sorted.arc_map)))
}
