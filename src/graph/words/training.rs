//! Training graphs of word strings, composed by construction.
//!
//! Each transcript is first spelled as a graph of tokens with no ε, and the topology is then applied
//! to that by rule.

use std::sync::Arc as Shared;

use rayon::prelude::*;

use super::WordsError;
use super::builder::Builder;
use crate::fsa::{MIN_TRANSCRIPTS_TO_SHARE, Spelled, WordChains};
use crate::{
    Arc, Device, EPSILON, FsaVec, Label, NOT_FINAL, Part, Result, StateId, TokenIds, Topology,
    Vocabulary, WILDCARD,
};

/// Compiles the training graph of each string of word ids, and puts the batch on `device`.
///
/// Each graph has the paths and scores of the topology composed with [`lexicon_fsa`] and the
/// target: every pronunciation, and any optional silence. It reads a class for each frame, and
/// writes each word on the arc that starts it. The wildcard is a word spelled as itself.
///
/// [`lexicon_fsa`]: crate::lexicon_fsa
pub fn word_graphs(
    vocabulary: &Vocabulary,
    targets: &TokenIds,
    topology: Topology,
    device: Device,
) -> Result<FsaVec> {
    let spelled = spell_all(vocabulary, targets)?;
    let blank = vocabulary.blank();
    FsaVec::of_words(WordChains { topology, blank, targets: targets.clone(), spelled })?.to(device)
}

pub(super) fn spell_all(
    vocabulary: &Vocabulary,
    targets: &TokenIds,
) -> Result<Vec<Shared<Spelled>>> {
    let indices = (0..targets.len()).into_par_iter().with_min_len(MIN_TRANSCRIPTS_TO_SHARE);
    // Collected in full, so that the error is the first target's at any thread count.
    let results: Vec<_> = indices.map(|index| spell(vocabulary, &targets[index], index)).collect();
    results.into_iter().map(|spelled| spelled.map(Shared::new)).collect()
}

/// The tokens and the score of each pronunciation of `word`.
fn variants(vocabulary: &Vocabulary, word: Label) -> impl Iterator<Item = (&[Label], f32)> + Clone {
    let wildcard = (word == WILDCARD).then_some((&[WILDCARD][..], 0.0));
    vocabulary.spellings(word).map(|spelling| (spelling.tokens, spelling.score)).chain(wildcard)
}

/// Each word has a state before it, then one after the optional silence, then the inner states of
/// its pronunciations.
fn spell(vocabulary: &Vocabulary, words: &[Label], target: usize) -> Result<Spelled> {
    let silence = vocabulary.silence().map(|s| (s.token(), s.score(), s.skip_score()));
    let mut out = Builder::with_capacity(8 * words.len() + 2);
    for (position, &word) in (0..).zip(words) {
        let variants = (0..).zip(variants(vocabulary, word));
        let inner_states = variants.clone().map(|(_, (tokens, _))| tokens.len() - 1);
        let inner_states = (inner_states.reduce(|sum, more| sum + more))
            .ok_or(WordsError::NoPronunciation { target, word })?;
        let first_inner = out.next_state() + 1 + StateId::from(silence.is_some());
        let end = first_inner + inner_states as StateId;

        let start_word = |out: &mut Builder, toll: f32| {
            let mut inner = first_inner;
            for (variant, (tokens, score)) in variants.clone() {
                let next = if tokens.len() == 1 { end } else { inner };
                let arc = Arc::new(tokens[0], word, next).with_score(toll + score);
                out.arc(arc, Part::Word { position, variant });
                inner += tokens.len() as StateId - 1;
            }
        };
        if let Some((token, score, skip_score)) = silence {
            out.state(NOT_FINAL);
            push_silence(&mut out, token, score);
            start_word(&mut out, skip_score);
        }
        out.state(NOT_FINAL);
        start_word(&mut out, 0.0);

        for (variant, (tokens, _)) in variants {
            for (spelled, &token) in (1..).zip(tokens).skip(1) {
                out.state(NOT_FINAL);
                let next = if spelled == tokens.len() { end } else { out.next_state() };
                out.arc(Arc::new(token, EPSILON, next), Part::Word { position, variant });
            }
        }
    }
    if let Some((token, score, skip_score)) = silence {
        out.state(skip_score);
        push_silence(&mut out, token, score);
    }
    out.state(0.0);
    out.finish()
}

fn push_silence(out: &mut Builder, token: Label, score: f32) {
    out.arc(Arc::new(token, EPSILON, out.next_state()).with_score(score), Part::Silence);
}

/// The fewest frames in which `words` can be spelled, or `usize::MAX` if one has no pronunciation.
/// Silence never helps: it takes a frame, as a blank does.
pub(crate) fn min_frames(vocabulary: &Vocabulary, words: &[Label], topology: Topology) -> usize {
    // The last token and the frames so far, for each pronunciation of the latest word.
    let (mut ends, mut new_ends) = (vec![(EPSILON, 0)], Vec::new());
    for &word in words {
        new_ends.clear();
        new_ends.extend(variants(vocabulary, word).filter_map(|(tokens, _)| {
            let gap = |last| topology.min_frames(&[last, tokens[0]]) - 2;
            let before = ends.iter().map(|&(last, frames)| frames + gap(last)).min()?;
            Some((*tokens.last()?, before + topology.min_frames(tokens)))
        }));
        std::mem::swap(&mut ends, &mut new_ends);
    }
    ends.iter().map(|&(_, frames)| frames).min().unwrap_or(usize::MAX)
}
