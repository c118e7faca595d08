//! The tables that travel with ids and graphs.

/// What a graph knows of its model, for pictures and times. Without `words`, the output labels are tokens too.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Names {
    pub(crate) tokens: Option<ctcgraph::SymbolTable>,
    pub(crate) words: Option<ctcgraph::SymbolTable>,
    pub(crate) frame_shift: Option<f64>,
}

impl Names {
    /// The tables that all of `each` share, or none if they differ.
    pub(crate) fn shared(mut each: Vec<Self>) -> Self {
        let last = each.pop().unwrap_or_default();
        if each.iter().all(|names| *names == last) { last } else { Self::default() }
    }

    pub(crate) fn of_words(vocabulary: &ctcgraph::Vocabulary) -> Self {
        let (tokens, words) = (Some(vocabulary.tokens().clone()), Some(vocabulary.words().clone()));
        Self { tokens, words, frame_shift: vocabulary.frame_shift() }
    }

    pub(crate) fn of_tokens(tokenizer: &ctcgraph::Tokenizer) -> Self {
        Self {
            tokens: Some(tokenizer.table().clone()),
            words: None,
            frame_shift: tokenizer.frame_shift(),
        }
    }
}
