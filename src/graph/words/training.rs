//! Training graphs of word sequences, built directly instead of by composition.
//!
//! Each transcript is first expanded through the lexicon into an ε-free token graph, and the
//! topology is then applied to that by rule.

use super::WordsError;
use crate::fsa::{Size, TokenGraph, WordChains};
use crate::{
    Arc, Device, EPSILON, FsaVec, Label, NOT_FINAL, Part, Result, StateId, TokenIds, Topology,
    Vocabulary, WILDCARD,
};

/// Compiles the training graph of each sequence of word ids, and puts the batch on `device`.
///
/// Each graph has the paths and scores of the topology composed with [`lexicon_fsa`] and the
/// target: every pronunciation, and any optional silence. It reads a class for each frame, and
/// writes each word on the arc that starts it. The wildcard counts as a word whose pronunciation is
/// the wildcard token.
///
/// [`lexicon_fsa`]: crate::lexicon_fsa
///
/// # Errors
/// Fails if a word has no pronunciation, the batch is too large, or `device` is a GPU that is not
/// usable.
pub fn word_graphs(
    vocabulary: &Vocabulary,
    targets: &TokenIds,
    topology: Topology,
    device: Device,
) -> Result<FsaVec> {
    let spell = |index: usize| spell(vocabulary, &targets[index], index);
    FsaVec::of_words(WordChains::compile(topology, vocabulary.blank(), targets, spell)?).to(device)
}

/// The tokens and the score of each pronunciation of `word`.
fn variants(vocabulary: &Vocabulary, word: Label) -> impl Iterator<Item = (&[Label], f32)> + Clone {
    let wildcard = (word == WILDCARD).then_some((&[WILDCARD][..], 0.0));
    vocabulary.spellings(word).map(|spelling| (spelling.tokens, spelling.score)).chain(wildcard)
}

/// Each word has a state before it, then one after the optional silence, then the inner states of
/// its pronunciations.
pub(crate) fn spell(vocabulary: &Vocabulary, words: &[Label], target: usize) -> Result<TokenGraph> {
    crate::threads::check_interrupt();
    // All are looked up first, so that the cache misses overlap.
    let mut all = Vec::with_capacity(2 * words.len());
    for (position, &word) in (0..).zip(words) {
        let known = all.len();
        all.extend((0..).zip(variants(vocabulary, word)).map(|(variant, (tokens, score))| {
            Variant {
                position,
                part: Part::Word { position, variant },
                first: tokens[0],
                rest: &tokens[1..],
                score,
            }
        }));
        if all.len() == known {
            return Err(WordsError::NoPronunciation { target, word }.into());
        }
    }
    let most = all.iter().map(|variant| variant.rest.len() + 3).sum::<usize>() + 2;
    let mut out = TokenGraph::with_capacity(most, Size::new(most, most).check()?.1);

    let silence = vocabulary.silence().map(|s| (s.token(), s.score(), s.skip_score()));
    for (&word, variants) in words.iter().zip(all.chunk_by(|a, b| a.position == b.position)) {
        let first_inner = next_state(&out) + StateId::from(silence.is_some());
        let end = first_inner + variants.iter().map(|v| v.rest.len() as StateId).sum::<StateId>();
        let start_word = |out: &mut TokenGraph, entry_score: f32| {
            let mut inner = first_inner;
            for &Variant { part, first, rest, score, .. } in variants {
                let next = if rest.is_empty() { end } else { inner };
                out.push_arc(Arc::new(first, word, next).with_score(entry_score + score), part);
                inner += rest.len() as StateId;
            }
            out.end_state(NOT_FINAL)
        };
        if let Some((token, score, skip_score)) = silence {
            push_silence(&mut out, token, score);
            start_word(&mut out, skip_score)?;
        }
        start_word(&mut out, 0.0)?;

        for &Variant { part, rest, .. } in variants {
            for (spelled, &token) in (1..).zip(rest) {
                let next = if spelled == rest.len() { end } else { next_state(&out) };
                out.push_arc(Arc::new(token, EPSILON, next), part);
                out.end_state(NOT_FINAL)?;
            }
        }
    }
    if let Some((token, score, skip_score)) = silence {
        push_silence(&mut out, token, score);
        out.end_state(skip_score)?;
    }
    out.end_state(0.0)?;
    Ok(out)
}

/// A pronunciation of the word at `position`.
struct Variant<'a> {
    position: u32,
    part: Part,
    first: Label,
    rest: &'a [Label],
    score: f32,
}

/// The state after the one that is being written.
fn next_state(out: &TokenGraph) -> StateId {
    out.num_states() as StateId + 1
}

fn push_silence(out: &mut TokenGraph, token: Label, score: f32) {
    out.push_arc(Arc::new(token, EPSILON, next_state(out)).with_score(score), Part::Silence);
}

/// The minimum number of frames that an alignment of `words` needs, or `usize::MAX` if one has no
/// pronunciation. Optional silence never shortens a path: like a blank, it takes a frame.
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
