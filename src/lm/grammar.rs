//! The grammar G, which weights word sequences and may rewrite them.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::GrammarError;
use crate::algo::{self, has_positive_epsilon_cycle};
use crate::{Arc, EPSILON, Fsa, Label, Result, Side, SymbolTable};

/// A WFST that reads the words that are spoken and writes those of the result, with their names.
/// Backoff arcs are ε.
#[derive(Clone, Debug)]
pub struct Grammar {
    pub(super) fsa: Fsa,
    pub(super) words: SymbolTable,
}

impl Grammar {
    /// Takes a graph whose labels are ids of `words`. The id 0, `<eps>`, `#0`, `<s>` and `</s>`
    /// become ε, so a G that was made for Kaldi can be used unchanged.
    ///
    /// # Errors
    /// Fails if a label is not in `words`, or if there is an ε cycle
    /// with a positive score (a negative cost).
    pub fn new(fsa: &Fsa, words: SymbolTable) -> Result<Self> {
        let word = |label| match words.symbol(label) {
            _ if label == EPSILON || label == 0 => Ok(EPSILON),
            Some(symbol) => Ok(if Self::is_marker(symbol) { EPSILON } else { label }),
            None => Err(GrammarError::UnknownWordId(label)),
        };
        let arcs = fsa.arcs_with_sources().map(|(state, arc)| {
            Ok((state, Arc { input: word(arc.input)?, output: word(arc.output)?, ..arc }))
        });
        let fsa =
            Fsa::new(fsa.final_scores().to_vec(), arcs.collect::<Result<Vec<_>, GrammarError>>()?)?;
        if has_positive_epsilon_cycle(&algo::project(&fsa, Side::Input).fsa) {
            return Err(GrammarError::GainingCycle.into());
        }
        Ok(Self { fsa, words })
    }

    /// The grammar in which any of `words` may follow any, at no cost.
    ///
    /// # Errors
    /// Fails as [`Fsa::new`] does if there are more words than a graph can have arcs.
    pub fn word_loop(words: SymbolTable) -> Result<Self> {
        let ids = words.iter().filter(|&(word, id)| id != 0 && !Self::is_marker(word));
        let fsa = Fsa::new(vec![0.0], ids.map(|(_, id)| (0, Arc::new(id, id, 0))))?;
        Ok(Self { fsa, words })
    }

    /// Whether `symbol` is `<eps>`, `#0`, `<s>` or `</s>`, which word tables list but which are
    /// never spoken.
    pub(crate) fn is_marker(symbol: &str) -> bool {
        matches!(symbol, "<eps>" | "#0" | "<s>" | "</s>")
    }

    /// The graph.
    pub fn fsa(&self) -> &Fsa {
        &self.fsa
    }

    /// The names of its labels.
    pub fn words(&self) -> &SymbolTable {
        &self.words
    }

    /// Each pair of an input and an output that differ and are on one arc, in order.
    pub(crate) fn rewrites(&self) -> BTreeSet<(Label, Label)> {
        let arcs = self.fsa.arcs().iter().filter(|arc| arc.input != arc.output);
        arcs.map(|arc| (arc.input, arc.output)).collect()
    }

    /// The words that an arc reads, in order of id.
    pub(crate) fn used_words(&self) -> impl Iterator<Item = &str> {
        let used: HashSet<Label> = self.fsa.arcs().iter().map(|arc| arc.input).collect();
        self.words.iter().filter(move |(_, id)| used.contains(id)).map(|(word, _)| word)
    }
}
