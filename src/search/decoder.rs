//! A graph that is ready to be searched.

use std::fmt;
use std::sync::{Arc as Shared, OnceLock};

use super::arc_scan::{EpsilonArcs, scan_arcs};
use super::classes::Classes;
use super::{DecodeError, DecodedWord, Hypothesis};
use crate::algo::ArcId;
use crate::lm::ScoreSplit;
use crate::{Arc, EPSILON, Fsa, Label, Result, SymbolTable, TextStyle, WILDCARD};

/// Symbols that word tables list, but that a decoding graph must never output.
const MARKERS: [&str; 2] = ["<eps>", "#0"];

/// A WFST that reads a class for each frame, prepared for beam search with [`decode`](crate::decode). Threads can
/// share it.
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
    epsilon_arcs: Shared<EpsilonArcs>,
    largest_class: Option<Label>,
    classes: Classes,
    /// The classes that occur between words, with the blank first. It is set if word timestamps are
    /// wanted.
    non_word_classes: Option<Vec<Label>>,
    score_split: Option<Shared<ScoreSplit>>,
    frame_shift: Option<f64>,
    style: Shared<OnceLock<Option<TextStyle>>>,
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("num_states", &self.graph.num_states())
            .field("num_arcs", &self.graph.num_arcs())
            .field("num_classes", &self.classes.listed)
            .finish_non_exhaustive()
    }
}

impl Decoder {
    /// Prepares `graph`, in time proportional to its size. `words` must list all of its output
    /// labels.
    ///
    /// # Errors
    /// Fails if the graph has no states, or if it outputs a label that `words` lacks or lists as
    /// `<eps>` or `#0`.
    pub fn new(graph: Fsa, words: Option<SymbolTable>) -> Result<Self> {
        if graph.num_states() == 0 {
            return Err(DecodeError::EmptyGraph.into());
        }
        let marker = |symbol| words.as_ref().and_then(|words| words.id(symbol)).unwrap_or(WILDCARD);
        let (epsilon_arcs, labels) = scan_arcs(&graph, MARKERS.map(marker));
        if let Some(words) = &words {
            // Without gaps in the table, no id needs a look-up.
            let dense = words.iter().zip(0..).take_while(|&((_, id), at)| id == at).count();
            if labels.writes_a_marker || labels.outputs as usize > dense {
                check_words(&graph, words)?;
            }
        }
        // In every CTC topology, the blank is what the start state reads for as long as it likes.
        let is_pause = |arc: &&Arc| arc.next == 0 && arc.input != EPSILON && arc.output == EPSILON;
        let blank = graph.arcs_from(0).iter().find(is_pause).map_or(0, |arc| arc.input);
        Ok(Self {
            graph,
            words,
            epsilon_arcs: epsilon_arcs.into(),
            largest_class: labels.inputs.checked_sub(1),
            classes: Classes::with_blank(blank),
            non_word_classes: None,
            score_split: None,
            frame_shift: None,
            style: Shared::default(),
        })
    }

    /// Sets the model's number of classes. Decoding then rejects scores with fewer classes, and
    /// scores with more if an extra class is the best at any frame. Without this, the only check is
    /// that the scores have every class that the graph reads.
    pub fn num_classes(mut self, num_classes: usize) -> Self {
        self.classes.listed = Some(num_classes);
        self
    }

    /// Enables word timestamps, which are spans of frames. The graph's output labels must be on the
    /// arcs that start their words' last tokens, as [`hlg`](crate::hlg) and
    /// [`ctc_topo`](crate::ctc_topo) put them. A span leaves out the `separators` at its ends, such
    /// as silence and the word delimiter.
    pub fn word_times(mut self, blank: Label, separators: &[Label]) -> Self {
        self.classes.blank = blank;
        Self { non_word_classes: Some([&[blank], separators].concat()), ..self }
    }

    pub(crate) fn with_score_split(self, score_split: Option<Shared<ScoreSplit>>) -> Self {
        Self { score_split, ..self }
    }

    pub(crate) fn with_frame_shift(self, frame_shift: Option<f64>) -> Self {
        Self { frame_shift, ..self }
    }

    /// That of the [`DecodingGraph`](crate::pipeline::DecodingGraph::frame_shift) that it was made from.
    #[doc(hidden)]
    pub fn frame_shift(&self) -> Option<f64> {
        self.frame_shift
    }

    /// The letter case and the punctuation of its words, if they have names.
    #[doc(hidden)]
    pub fn text_style(&self) -> Option<TextStyle> {
        self.style.get_or_init(|| self.words().map(TextStyle::of_words)).clone()
    }

    pub(super) fn score_split(&self) -> Option<&ScoreSplit> {
        self.score_split.as_deref()
    }

    /// The graph.
    pub fn graph(&self) -> &Fsa {
        &self.graph
    }

    /// The names of its output labels.
    pub fn words(&self) -> Option<&SymbolTable> {
        self.words.as_ref()
    }

    pub(super) fn epsilon_arcs(&self) -> &EpsilonArcs {
        &self.epsilon_arcs
    }

    pub(super) fn classes(&self) -> &Classes {
        &self.classes
    }

    pub(super) fn check_width(&self, shape @ [_, _, found]: [usize; 3]) -> Result<(), DecodeError> {
        self.classes.check_width(shape)?;
        match self.largest_class.filter(|&largest| largest as usize >= found) {
            Some(largest) => Err(DecodeError::TooFewClasses { found, largest }),
            None => Ok(()),
        }
    }

    pub(super) fn hypothesis(&self, Path { arcs, score, final_score }: Path) -> Hypothesis {
        let path: Vec<Arc> = arcs.iter().map(|&arc| self.graph.arcs()[arc as usize]).collect();
        let (mut words, mut frame) = (Vec::new(), 0);
        for arc in &path {
            if arc.output != EPSILON {
                let word = self.words().and_then(|names| names.symbol(arc.output));
                let word = word.unwrap_or_default().into();
                words.push(DecodedWord {
                    word,
                    id: arc.output,
                    frame,
                    span: None,
                    confidence: None,
                });
            }
            frame += usize::from(arc.input != EPSILON);
        }
        if let Some(non_word_classes) = &self.non_word_classes {
            time_words(&path, non_word_classes, &mut words);
        }
        let graph_scores = path.iter().map(|arc| arc.score).chain(final_score);
        let graph_score = graph_scores.fold(0.0, |sum, score| sum + f64::from(score));
        Hypothesis {
            words,
            score,
            graph_score,
            partial: final_score.is_none(),
            arcs,
            ..Hypothesis::default()
        }
    }
}

fn check_words(graph: &Fsa, words: &SymbolTable) -> Result<(), DecodeError> {
    for id in graph.arcs().iter().map(|arc| arc.output).filter(|&id| id != EPSILON) {
        let word = words.symbol(id).ok_or(DecodeError::UnknownWordId(id))?;
        if MARKERS.contains(&word) {
            return Err(DecodeError::MarkerForWord(word.into()));
        }
    }
    Ok(())
}

fn time_words(path: &[Arc], non_word_classes: &[Label], words: &mut [DecodedWord]) {
    // For each frame, its class and whether it only continues the previous frame's token.
    let (mut frames, mut state, mut last) = (Vec::new(), 0, EPSILON);
    for arc in path {
        if arc.input != EPSILON {
            let is_self_loop = arc.input == last && arc.next == state && arc.output == EPSILON;
            frames.push((arc.input, is_self_loop));
            last = arc.input;
        }
        state = arc.next;
    }
    let mut start = 0;
    for word in words {
        let mut end = frames.len().min(word.frame + 1);
        end += frames[end..].iter().take_while(|&&(_, is_self_loop)| is_self_loop).count();
        let outside = |non_word_classes: &[Label]| {
            let is_spoken = |&frame: &usize| !non_word_classes.contains(&frames[frame].0);
            Some((start..end).find(is_spoken)?..(start..end).rfind(is_spoken)? + 1)
        };
        // A word such as `!SIL` consists only of a separator.
        word.span = outside(non_word_classes).or(Some(word.frame..end));
        start = end;
    }
}

/// The result of a search.
pub(crate) struct Path {
    pub(crate) arcs: Vec<ArcId>,
    pub(crate) score: f64,
    pub(crate) final_score: Option<f32>,
}
