//! Problems that do not stop decoding or scoring, but that the user should know about.

/// A warning from decoding, or from computing an error rate. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SearchWarning {
    #[error(
        "{utterance} has scores above 0, so they are not log-probabilities; take the log of \
         probabilities, or say that they are logits (--logits, or logits=True)"
    )]
    PositiveScores { utterance: String },
    #[error(
        "{unspaced} of {utterances} references have no spaces, so each counts as one word; \
         --error-unit char counts characters"
    )]
    UnspacedReferences { unspaced: usize, utterances: usize },
}
