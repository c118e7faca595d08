//! The graphs of lattice-free MMI.

use std::sync::Arc as Shared;

use rayon::prelude::*;

use super::WordsError;
use super::builder::Builder;
use super::remove_epsilon::remove_epsilon;
use super::training::spell_all;
use crate::fsa::{Expansion, MIN_TRANSCRIPTS_TO_SHARE, Spelled, WordChains};
use crate::{
    Arc, EPSILON, Fsa, FsaVec, GraphCompiler, Label, NOT_FINAL, Part, Result, Side, StateId,
    TokenIds,
};

/// Builds the numerators and the denominator of LF-MMI from a language model of tokens, P.
///
/// The loss of an utterance is its loss on the numerator, less that on the denominator.
#[derive(Clone)]
pub struct MmiCompiler {
    compiler: GraphCompiler,
    /// An acceptor with no ε and sorted arcs.
    model: Fsa,
}

impl MmiCompiler {
    /// Takes the units, the topology and the device from `compiler`, and P from the input side of
    /// `model`, which is usually a bigram.
    ///
    /// The blank and the symbols `#0`, `#1` and so on count as ε there. It is removed first, as k2
    /// removes it: of several ε paths between two states, the best stays.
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
        Ok(Self { compiler, model: model.arc_sort(Side::Input)? })
    }

    /// What turns texts into targets.
    pub fn compiler(&self) -> &GraphCompiler {
        &self.compiler
    }

    /// A batch of one graph: the topology composed with P. [`FsaVec::select`] repeats it.
    pub fn denominator(&self) -> Result<FsaVec> {
        let GraphCompiler { topology, device, .. } = self.compiler;
        let expansion = Expansion::new(&self.model, topology, self.compiler.blank());
        FsaVec::from(Expansion::build(&[expansion.measured()])?).to(device)
    }

    /// For each target, the paths of the denominator that spell it, with the scores of its
    /// pronunciations and silences added. A target that P does not accept gets an empty graph.
    pub fn numerators(&self, targets: &TokenIds) -> Result<FsaVec> {
        let GraphCompiler { topology, device, .. } = self.compiler;
        let spelled = match self.compiler.vocabulary() {
            Some(vocabulary) => spell_all(vocabulary, targets)?,
            None => targets.iter().map(chain).collect::<Result<_>>()?,
        };
        let spelled = spelled.par_iter().with_min_len(MIN_TRANSCRIPTS_TO_SHARE);
        let spelled = spelled.map(|one| self.intersect(one).map(Shared::new));
        let (blank, spelled) = (self.compiler.blank(), spelled.collect::<Result<_>>()?);
        let words = WordChains { topology, blank, targets: targets.clone(), spelled };
        match self.compiler.vocabulary() {
            Some(_) => FsaVec::of_words(words)?,
            None => words.expand()?.into(),
        }
        .to(device)
    }

    /// Pairs the states of `spelled`, whose arcs all lead forward, with those of P.
    fn intersect(&self, spelled: &Spelled) -> Result<Spelled> {
        let Spelled { tokens, parts } = spelled;
        // Each pair of arcs, in order of its source: that, its destination, its arc and its part.
        let mut steps: Vec<(Pair, Pair, Arc, Part)> = Vec::new();
        let mut reached: Vec<Vec<StateId>> = vec![Vec::new(); tokens.num_states()];
        reached[0].push(0);
        let (mut pairs, mut parts) = (Vec::<Pair>::new(), parts.as_slice());
        for node in tokens.states() {
            let mut histories = std::mem::take(&mut reached[node as usize]);
            histories.sort_unstable();
            histories.dedup();
            let own_parts;
            (own_parts, parts) = parts.split_at(tokens.arcs_from(node).len());
            for history in histories {
                pairs.push((node, history));
                for (arc, &part) in tokens.arcs_from(node).iter().zip(own_parts) {
                    for gram in self.arcs_with_label(history, arc.input) {
                        reached[arc.next as usize].push(gram.next);
                        let scored = arc.with_score(arc.score + gram.score);
                        steps.push(((node, history), (arc.next, gram.next), scored, part));
                    }
                }
            }
        }
        let final_score =
            |(node, history): Pair| tokens.final_score(node) + self.model.final_score(history);
        connect(&pairs, &steps, final_score)
    }

    fn arcs_with_label(&self, state: StateId, label: Label) -> impl Iterator<Item = &Arc> {
        let arcs = self.model.arcs_from(state);
        let first = arcs.partition_point(|arc| arc.input < label);
        arcs[first..].iter().take_while(move |arc| arc.input == label)
    }
}

/// A state of a transcript's tokens, and one of P.
type Pair = (StateId, StateId);

/// Keeps those of the sorted `pairs` from which a path ends.
fn connect(
    pairs: &[Pair],
    steps: &[(Pair, Pair, Arc, Part)],
    final_score: impl Fn(Pair) -> f32,
) -> Result<Spelled> {
    let position = |pair: &Pair| pairs.partition_point(|other| other < pair);
    let mut ends: Vec<bool> = pairs.iter().map(|&pair| final_score(pair) != NOT_FINAL).collect();
    for (source, next, ..) in steps.iter().rev() {
        ends[position(source)] |= ends[position(next)];
    }
    let number =
        |count: &mut StateId, &kept| Some(std::mem::replace(count, *count + u32::from(kept)));
    let numbers: Vec<StateId> = ends.iter().scan(0, number).collect();

    let mut out = Builder::with_capacity(steps.len());
    let mut steps = steps.iter().filter(|(_, next, ..)| ends[position(next)]).peekable();
    for (&pair, _) in pairs.iter().zip(&ends).filter(|&(_, &kept)| kept) {
        out.state(final_score(pair));
        while let Some((_, next, arc, part)) = steps.next_if(|&&(source, ..)| source == pair) {
            out.arc(Arc { next: numbers[position(next)], ..*arc }, *part);
        }
    }
    out.finish()
}

/// A string of tokens, each of which stands as a word.
fn chain(target: &[Label]) -> Result<Shared<Spelled>> {
    let parts = (0..target.len() as u32).map(|position| Part::Word { position, variant: 0 });
    Ok(Spelled { tokens: Fsa::linear(target)?, parts: parts.collect() }.into())
}
