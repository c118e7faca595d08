use crate::Excerpt;
use crate::corpus::CorpusWarning;

/// A reason to doubt an error rate. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum MetricsWarning {
    #[error(transparent)]
    Corpus(#[from] CorpusWarning),
    #[error(
        "{unspaced} of {utterances} references have no spaces, so each counts as one word; \
         --error-unit char counts characters"
    )]
    UnspacedReferences { unspaced: usize, utterances: usize },
    #[error(
        "{spared} of the {errors} errors are only in letter case or punctuation; to leave those out, \
         give the model's tokenizer, or compare=\"plain\""
    )]
    ErrorsOfStyle { spared: u64, errors: u64 },
    #[error(
        "the word error rate leaves out {}",
        match count {
            1 => format!("{}, which has no {missing}", Excerpt(first)),
            _ => format!("{count} utterances that have no {missing}, first {}", Excerpt(first)),
        }
    )]
    Unscored { count: usize, first: String, missing: &'static str },
}
