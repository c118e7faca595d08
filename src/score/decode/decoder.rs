//! A graph that is ready to be searched.

use rayon::prelude::*;

use super::search::{Path, Search};
use super::{DecodeError, DecodeOptions, DecodedWord, Hypothesis};
use crate::{Arc, EPSILON, Emissions, Float, Fsa, Label, Result, StateId, SymbolTable};

/// Any graph that reads a class for each frame, prepared for [`decode`]. Threads can share it.
///
/// ```
/// use ctcgraph::{DecodeOptions, Decoder, Emissions, Topology, ctc_topo, decode};
///
/// let decoder = Decoder::new(ctc_topo(Topology::Standard, 2, 0)?, None)?;
/// let scores = [-9.0_f32, 0.0, 0.0, -9.0, -9.0, 0.0];
/// let found = decode(&decoder, &Emissions::new(&scores, [1, 3, 2])?, &DecodeOptions::default())?;
/// assert_eq!(found[0].words.iter().map(|word| word.frame).collect::<Vec<_>>(), [0, 2]);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Decoder {
    graph: Fsa,
    words: Option<SymbolTable>,
    /// The positions of the arcs that read ε, and where those of each state start among them.
    epsilon_arcs: Vec<u32>,
    epsilon_starts: Vec<u32>,
    largest_class: Option<Label>,
    num_classes: Option<usize>,
    /// The classes that lie between words, if words are to be timed: the blank comes first.
    gaps: Option<Vec<Label>>,
}

impl Decoder {
    /// Prepares `graph`, in time proportional to its size. `words` must name all that it writes.
    pub fn new(graph: Fsa, words: Option<SymbolTable>) -> Result<Self> {
        if graph.num_states() == 0 {
            return Err(DecodeError::EmptyGraph.into());
        }
        let mut epsilon_starts = Vec::with_capacity(graph.num_states() + 1);
        let (mut epsilon_arcs, mut largest_class) = (Vec::new(), None);
        for state in graph.states() {
            epsilon_starts.push(epsilon_arcs.len() as u32);
            for (position, arc) in (graph.arc_index(state)..).zip(graph.arcs_from(state)) {
                match arc.input {
                    EPSILON => epsilon_arcs.push(position),
                    class => largest_class = largest_class.max(Some(class)),
                }
            }
        }
        epsilon_starts.push(epsilon_arcs.len() as u32);
        if let Some(words) = &words {
            check_words(&graph, words)?;
        }
        let (num_classes, gaps) = (None, None);
        Ok(Self { graph, words, epsilon_arcs, epsilon_starts, largest_class, num_classes, gaps })
    }

    /// Refuses scores of any other width. A graph itself shows only when they are too narrow.
    pub fn num_classes(self, num_classes: usize) -> Self {
        Self { num_classes: Some(num_classes), ..self }
    }

    /// Gives each word its span. The graph's labels must lie on the arcs that start their words'
    /// last tokens, as [`hlg`](crate::hlg) and [`ctc_topo`](crate::ctc_topo) put them. A span leaves
    /// out the `separators` at its ends, such as silence and the word delimiter.
    pub fn word_times(self, blank: Label, separators: &[Label]) -> Self {
        Self { gaps: Some([&[blank], separators].concat()), ..self }
    }

    /// The graph.
    pub fn graph(&self) -> &Fsa {
        &self.graph
    }

    /// The names of its output labels.
    pub fn words(&self) -> Option<&SymbolTable> {
        self.words.as_ref()
    }

    /// The positions of the ε arcs that leave `state`.
    #[inline]
    pub(super) fn epsilon_arcs(&self, state: StateId) -> &[u32] {
        let starts = &self.epsilon_starts[state as usize..];
        &self.epsilon_arcs[starts[0] as usize..starts[1] as usize]
    }

    fn check_width(&self, found: usize) -> Result<(), DecodeError> {
        match (self.num_classes, self.largest_class) {
            (Some(expected), _) if found != expected => {
                Err(DecodeError::WrongClasses { found, expected })
            }
            (_, Some(largest)) if largest as usize >= found => {
                Err(DecodeError::TooFewClasses { found, largest })
            }
            _ => Ok(()),
        }
    }

    fn hypothesis(&self, Path { arcs, score, final_score }: Path) -> Hypothesis {
        let path: Vec<Arc> = arcs.iter().map(|&arc| self.graph.arcs()[arc as usize]).collect();
        let (mut words, mut frame) = (Vec::new(), 0);
        for arc in &path {
            if arc.output != EPSILON {
                words.push(DecodedWord { id: arc.output, frame, span: None });
            }
            frame += usize::from(arc.input != EPSILON);
        }
        if let Some(gaps) = &self.gaps {
            time_words(&path, gaps, &mut words);
        }
        let graph_scores = path.iter().map(|arc| arc.score).chain(final_score);
        let graph_score = graph_scores.fold(0.0, |sum, score| sum + f64::from(score));
        Hypothesis { words, score, graph_score, partial: final_score.is_none(), arcs }
    }
}

fn check_words(graph: &Fsa, words: &SymbolTable) -> Result<(), DecodeError> {
    let markers = ["<eps>", "#0"].map(|marker| words.id(marker));
    // Without gaps in the table, most ids need no look-up.
    let dense = words.iter().zip(0..).take_while(|&((_, id), at)| id == at).count();
    let outputs = graph.arcs().iter().map(|arc| arc.output).filter(|&id| id != EPSILON);
    for id in outputs.filter(|&id| id as usize >= dense || markers.contains(&Some(id))) {
        let word = words.symbol(id).ok_or(DecodeError::UnknownWordId(id))?;
        if markers.contains(&Some(id)) {
            return Err(DecodeError::MarkerForWord(word.into()));
        }
    }
    Ok(())
}

fn time_words(path: &[Arc], gaps: &[Label], words: &mut [DecodedWord]) {
    // For each frame, its class and whether that only goes on from the frame before.
    let (mut frames, mut state, mut last) = (Vec::new(), 0, EPSILON);
    for arc in path {
        if arc.input != EPSILON {
            let lasts = arc.input == last && arc.next == state && arc.output == EPSILON;
            frames.push((arc.input, lasts));
            last = arc.input;
        }
        state = arc.next;
    }
    let mut start = 0;
    for word in words {
        let mut end = frames.len().min(word.frame + 1);
        end += frames[end..].iter().take_while(|&&(_, lasts)| lasts).count();
        let outside = |gaps: &[Label]| {
            let is_spoken = |&frame: &usize| !gaps.contains(&frames[frame].0);
            Some((start..end).find(is_spoken)?..(start..end).rfind(is_spoken)? + 1)
        };
        // A word such as `!SIL` is nothing but a separator.
        word.span = outside(gaps).or(Some(word.frame..end));
        start = end;
    }
}

/// Finds the best path through the decoder's graph for each utterance, by beam search, with an
/// utterance to a thread.
pub fn decode<F: Float>(
    decoder: &Decoder,
    emissions: &Emissions<'_, F>,
    options: &DecodeOptions,
) -> Result<Vec<Hypothesis>> {
    options.check()?;
    let [utterances, _, classes] = emissions.shape();
    decoder.check_width(classes)?;
    let results: Vec<Result<Hypothesis>> = (0..utterances)
        .into_par_iter()
        .with_max_len(1)
        .map(|utterance| {
            let mut search = Search::start(decoder, options)?;
            let (frames, mut scratch) = (emissions.lengths()[utterance], Vec::new());
            for frame in 0..frames {
                let scores = checked_frame(emissions, utterance, frame, &mut scratch)?;
                search.advance(scores, frame + 1 == frames)?;
            }
            Ok(decoder.hypothesis(search.finish()))
        })
        .collect();
    results.into_iter().collect()
}

/// The scores of one frame. Minus infinity is a score like any other.
pub(super) fn checked_frame<'a, F: Float>(
    emissions: &'a Emissions<'_, F>,
    utterance: usize,
    frame: usize,
    scratch: &'a mut Vec<F>,
) -> Result<&'a [F], DecodeError> {
    let scores = emissions.frame(utterance, frame, scratch);
    // Without an early exit, this is vectorised.
    let usable = scores.iter().fold(true, |usable, score| usable & (score.wide() < f64::INFINITY));
    usable.then_some(scores).ok_or(DecodeError::BadScore { utterance, frame })
}
