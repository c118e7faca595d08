//! The graphs of lattice-free MMI.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::sync::Arc as Shared;

use super::WordsError;
use super::words::spell;
use crate::algo::{self, Semiring, remove_epsilon_forward};
use crate::fsa::{Expansion, Size, TokenGraph, WordChains};
use crate::{
    Arc, EPSILON, ErrorKind, Fsa, FsaError, FsaVec, GraphCompiler, Label, NOT_FINAL, Part, Result,
    Side, StateId, TokenIds,
};

/// Builds the numerators and the denominator of LF-MMI from a token-level language model, P.
///
/// The loss of an utterance is its loss on the numerator minus its loss on the denominator.
#[derive(Clone)]
pub struct MmiCompiler {
    compiler: GraphCompiler,
    /// An acceptor with no ε and sorted arcs.
    model: Shared<TokenGraph>,
}

impl fmt::Debug for MmiCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MmiCompiler")
            .field("compiler", &self.compiler)
            .field("model_states", &self.model.num_states())
            .finish_non_exhaustive()
    }
}

impl MmiCompiler {
    /// Takes the units, the topology and the device from `compiler`, and P from the input side of
    /// `model`, which is usually a bigram.
    ///
    /// The blank and the symbols `#0`, `#1` and so on count as ε there. ε-removal is applied first,
    /// as in k2: of several ε paths between two states, only the best is kept.
    ///
    /// # Errors
    /// Fails if `model` has a label that the token table lacks, has an ε cycle with a positive
    /// score, accepts nothing, or is too large after ε-removal.
    pub fn new(compiler: GraphCompiler, model: &Fsa) -> Result<Self> {
        let tokens = compiler.tokens();
        let classes: foldhash::HashSet<Label> = tokens.tokens().map(|(_, id)| id).collect();
        let relabel = |(source, arc): (StateId, Arc)| {
            let label = match arc.input {
                label if label == EPSILON || label == compiler.blank() => EPSILON,
                label if classes.contains(&label) => label,
                label if tokens.symbol(label).is_some() => EPSILON,
                label => return Err(WordsError::UnlistedToken(label)),
            };
            Ok((source, Arc { input: label, output: label, ..arc }))
        };
        let arcs = model.arcs_with_sources().map(relabel).collect::<Result<Vec<_>, _>>()?;
        let model = remove_epsilon(&Fsa::new(model.final_scores().to_vec(), arcs)?)?;
        if model.num_states() == 0 {
            return Err(WordsError::EmptyModel.into());
        }
        Ok(Self {
            compiler,
            model: TokenGraph::new(&algo::arc_sort(&model, Side::Input)?.fsa, Vec::new()).into(),
        })
    }

    /// Takes P from an n-gram model over the compiler's [tokens](crate::LmText::tokens).
    ///
    /// # Errors
    /// Fails if most words of `lm` are not tokens, or if P would have over 50 million arcs.
    pub fn with_lm(compiler: GraphCompiler, lm: &crate::NgramLm) -> Result<Self> {
        lm.check_file()?;
        let model = super::token_lm::acceptor(lm, &compiler)?;
        Self::new(compiler, &model)
    }

    /// The compiler that turns texts into targets.
    pub fn compiler(&self) -> &GraphCompiler {
        &self.compiler
    }

    /// A batch of one graph: the topology composed with P. [`FsaVec::select`] repeats it.
    ///
    /// # Errors
    /// Fails if the graph is too large, or if the compiler's device is a GPU that is not usable.
    pub fn denominator(&self) -> Result<FsaVec> {
        let GraphCompiler { topology, device, .. } = self.compiler;
        let expansion = Expansion::new(self.model.clone(), topology, self.compiler.blank());
        FsaVec::from(Expansion::build(&[expansion])?).to(device)
    }

    /// For each target, the paths of the denominator that match it, with the scores of its
    /// pronunciations and silences added. A target that P does not accept gets an empty graph.
    ///
    /// # Errors
    /// Fails if a word has no pronunciation, the batch is too large, or the compiler's device is a
    /// GPU that is not usable.
    pub fn numerators(&self, targets: &TokenIds) -> Result<FsaVec> {
        let GraphCompiler { topology, device, .. } = self.compiler;
        let spell = |index: usize| match self.compiler.vocabulary() {
            Some(vocabulary) => self.intersect(&spell(vocabulary, &targets[index], index)?),
            None => self.intersect(&chain(&targets[index])?),
        };
        let (words, arrays) = WordChains::compile(topology, self.compiler.blank(), targets, spell)?;
        match self.compiler.vocabulary() {
            Some(_) => FsaVec::of_words((words, arrays)),
            None => arrays.into(),
        }
        .to(device)
    }

    /// Intersects `tokens`, which must be topologically sorted, with P.
    fn intersect(&self, tokens: &TokenGraph) -> Result<TokenGraph> {
        let (mut final_scores, mut steps) = (Vec::new(), Vec::<Step>::new());
        // A min-heap of the state pairs that have been reached, each with the arc that reached it.
        let mut open = BinaryHeap::from([Reverse(((0, 0), None::<usize>))]);
        let mut last = None;
        while let Some(Reverse((pair @ (node, history), step))) = open.pop() {
            if last.replace(pair) != Some(pair) {
                let source = final_scores.len();
                final_scores.push(tokens.final_score(node) + self.model.final_score(history));
                for (arc, &part) in
                    tokens.arcs_from(node).iter().zip(&tokens.parts[tokens.arc_positions(node)])
                {
                    for lm_arc in self.arcs_with_label(history, arc.input) {
                        open.push(Reverse(((arc.next, lm_arc.next), Some(steps.len()))));
                        steps.push(Step {
                            source,
                            arc: arc.with_score(arc.score + lm_arc.score),
                            part,
                        });
                    }
                }
            }
            if let Some(step) = step {
                steps[step].arc.next = final_scores.len() as StateId - 1;
            }
        }
        Size::new(final_scores.len(), steps.len()).check()?;
        connect(&final_scores, &steps)
    }

    fn arcs_with_label(&self, state: StateId, label: Label) -> impl Iterator<Item = &Arc> {
        let arcs = self.model.arcs_from(state);
        let first = arcs.partition_point(|arc| arc.input < label);
        arcs[first..].iter().take_while(move |arc| arc.input == label)
    }
}

/// As in k2, ε paths between two states are combined in the tropical semiring. Final scores are
/// summed in the log semiring, since k2 keeps each as a separate arc to its final state.
fn remove_epsilon(model: &Fsa) -> Result<Fsa> {
    let result = remove_epsilon_forward(model, Semiring::Tropical, Semiring::Log);
    result.map(|removed| removed.fsa).map_err(|error| match *error.kind() {
        ErrorKind::Fsa(FsaError::PositiveCycle { state }) => WordsError::GainingCycle(state).into(),
        _ => error,
    })
}

/// An arc between pairs of states.
struct Step {
    source: usize,
    arc: Arc,
    part: Part,
}

/// Keeps the coaccessible states. The arcs must be sorted by source, and lead to higher states.
fn connect(final_scores: &[f32], steps: &[Step]) -> Result<TokenGraph> {
    let mut ends: Vec<bool> = final_scores.iter().map(|&score| score != NOT_FINAL).collect();
    for step in steps.iter().rev() {
        ends[step.source] |= ends[step.arc.next as usize];
    }
    let number =
        |count: &mut StateId, &kept| Some(std::mem::replace(count, *count + u32::from(kept)));
    let numbers: Vec<StateId> = ends.iter().scan(0, number).collect();

    let mut out = TokenGraph::with_capacity(ends.len(), steps.len());
    let mut steps = steps.iter().filter(|step| ends[step.arc.next as usize]).peekable();
    for state in (0..ends.len()).filter(|&state| ends[state]) {
        while let Some(&Step { arc, part, .. }) = steps.next_if(|step| step.source == state) {
            out.push_arc(Arc { next: numbers[arc.next as usize], ..arc }, part);
        }
        out.end_state(final_scores[state])?;
    }
    Ok(out)
}

/// The linear graph of a token sequence, in which each token counts as a word.
fn chain(target: &[Label]) -> Result<TokenGraph> {
    let parts = (0..target.len() as u32).map(|position| Part::Word { position, variant: 0 });
    Ok(TokenGraph::new(&Fsa::linear(target)?, parts.collect()))
}
