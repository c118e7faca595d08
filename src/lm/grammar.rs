//! The grammar G, a weighted acceptor of word sequences.

use foldhash::HashSet;

use super::GrammarError;
use crate::algo::has_positive_epsilon_cycle;
use crate::{Arc, EPSILON, Fsa, Label, Result, SymbolTable};

/// A weighted acceptor of sentences, with the names of its words. Backoff arcs are ε.
#[derive(Clone, Debug)]
pub struct Grammar {
    pub(super) fsa: Fsa,
    pub(super) words: SymbolTable,
}

impl Grammar {
    /// Takes an acceptor whose labels are ids of `words`. The id 0, `<eps>`, `#0`, `<s>` and `</s>`
    /// become ε, so a G that was made for Kaldi can be used unchanged.
    ///
    /// # Errors
    /// Fails if a label is not in `words`, if an arc's input and output words differ, or if there
    /// is an ε cycle with a positive score (a negative cost).
    pub fn new(fsa: &Fsa, words: SymbolTable) -> Result<Self> {
        let word = |label| match words.symbol(label) {
            _ if label == EPSILON || label == 0 => Ok(EPSILON),
            Some(symbol) => Ok(if Self::is_marker(symbol) { EPSILON } else { label }),
            None => Err(GrammarError::UnknownWordId(label)),
        };
        let arcs = fsa.arcs_with_sources().map(|(state, arc)| {
            match (word(arc.input)?, word(arc.output)?) {
                (input, output) if input == output => Ok((state, Arc { input, output, ..arc })),
                _ => Err(GrammarError::NotAcceptor),
            }
        });
        let fsa = Fsa::new(fsa.final_scores().to_vec(), arcs.collect::<Result<Vec<_>, _>>()?)?;
        if has_positive_epsilon_cycle(&fsa) {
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

    /// The acceptor.
    pub fn fsa(&self) -> &Fsa {
        &self.fsa
    }

    /// The names of its labels.
    pub fn words(&self) -> &SymbolTable {
        &self.words
    }

    /// The words that label an arc, in order of id.
    pub(crate) fn used_words(&self) -> impl Iterator<Item = &str> {
        let used: HashSet<Label> = self.fsa.arcs().iter().map(|arc| arc.input).collect();
        self.words.iter().filter(move |(_, id)| used.contains(id)).map(|(word, _)| word)
    }
}
