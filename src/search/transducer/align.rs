//! Forced alignment: the Viterbi algorithm over a transducer's grid, one token's row at a time.

use std::ops::Range;

use super::decoder::TransducerDecoder;
use super::network::{JoinerInput, Prediction, TransducerNetwork};
use crate::threads::check_interrupt;
use crate::{Alignment, Label, Result, ScoreError, TokenIds, TokenSpan, WILDCARD, Word, WordSpan};

/// The joiner gets at most so many inputs at a time.
const MAX_INPUTS: usize = 512;

/// The best way into a node.
#[derive(Clone, Copy)]
struct Entry {
    score: f64,
    /// The frame that the arc leaves, and the log-probability of its token or blank.
    from: usize,
    class_score: f32,
    is_token: bool,
}

const UNREACHED: Entry =
    Entry { score: f64::NEG_INFINITY, from: 0, class_score: 0.0, is_token: false };

/// The nodes after so many tokens, at some frames. That of the last frame plus one ends every path.
struct Nodes {
    first_frame: usize,
    entries: Vec<Entry>,
}

impl Nodes {
    fn new(frames: Range<usize>) -> Self {
        Self { first_frame: frames.start, entries: vec![UNREACHED; frames.len()] }
    }

    fn at(&self, frame: usize) -> Entry {
        self.entries[frame - self.first_frame]
    }

    fn offer(&mut self, frame: usize, new: Entry) {
        let entry = frame.checked_sub(self.first_frame).and_then(|at| self.entries.get_mut(at));
        entry.into_iter().filter(|entry| new.score > entry.score).for_each(|entry| *entry = new);
    }
}

impl TransducerDecoder {
    /// The best path of each target through its utterance, which has so many `frames`. It runs the
    /// joiner at every node. Tokens at the same frame have spans that overlap.
    ///
    /// # Errors
    /// Fails as [`decode`](Self::decode) does, or if a target has the blank or an unknown class.
    pub fn align(
        &self,
        network: &mut dyn TransducerNetwork,
        frames: &[usize],
        targets: &TokenIds,
    ) -> Result<Vec<Alignment>> {
        if targets.len() != frames.len() {
            return Err(ScoreError::Count {
                what: "targets",
                found: targets.len(),
                utterances: frames.len(),
            }
            .into());
        }
        let align = |(utterance, &frames)| {
            self.align_within(network, (utterance, frames), (targets, utterance), |_| 0..frames)
        };
        frames.iter().enumerate().map(align).collect()
    }

    /// The token at each position of the target is sought only in its `window`, and so is the pause before it.
    pub(crate) fn align_within(
        &self,
        network: &mut dyn TransducerNetwork,
        (utterance, frames): (usize, usize),
        (targets, index): (&TokenIds, usize),
        window: impl Fn(usize) -> Range<usize>,
    ) -> Result<Alignment> {
        let (classes, blank, target) =
            (self.scorer.num_classes(), self.scorer.tokenizer().blank(), &targets[index]);
        // A transducer has no wildcard. It can skip such speech with blanks.
        let (positions, tokens): (Vec<usize>, Vec<Label>) =
            target.iter().copied().enumerate().filter(|&(_, token)| token != WILDCARD).unzip();
        if let Some(&token) =
            tokens.iter().find(|&&token| token as usize >= classes || token == blank)
        {
            return Err(match token == blank {
                true => ScoreError::BlankInTarget { utterance, blank: blank as usize },
                false => ScoreError::BadSymbol { utterance, symbol: token.into(), classes },
            }
            .into());
        }
        let mut windows: Vec<_> = positions.iter().map(|&position| window(position)).collect();
        windows.push(windows.last().map_or(0, |last| last.start)..frames + 1);
        windows[0].start = 0;
        let rows = self.viterbi(network, (utterance, frames), &tokens, windows)?;

        let score = rows[tokens.len()].at(frames).score;
        if !score.is_finite() {
            return Ok(Alignment { score, ..Alignment::default() });
        }
        let (path, frame_scores) = (vec![blank; frames], vec![0.0; frames]);
        let mut found = Alignment { score, path, frame_scores, ..Alignment::default() };
        let (mut row, mut frame) = (tokens.len(), frames);
        while (row, frame) != (0, 0) {
            let Entry { from, class_score, is_token, .. } = rows[row].at(frame);
            let (span, class_score) = (from..frame.max(from + 1), f64::from(class_score));
            (row, frame) = (row - usize::from(is_token), from);
            found.frame_scores[span.clone()].fill(class_score);
            if is_token {
                found.path[span.clone()].fill(tokens[row]);
                found.tokens.push(TokenSpan {
                    token: tokens[row],
                    start: from,
                    end: span.end,
                    score: class_score.exp(),
                });
            }
        }
        found.tokens.reverse();
        for Word { text, tokens: own, .. } in targets.words(index) {
            let [first, end] =
                [own.start, own.end].map(|at| positions.partition_point(|&it| it < at));
            let so_far = found.words.last().map_or(0, |last| last.end);
            let word = self.word_span(&found.tokens[first..end], so_far);
            found.words.push(WordSpan {
                word: text.into(),
                wildcard: end - first < own.len(),
                ..word
            });
        }
        Ok(found)
    }

    fn viterbi(
        &self,
        network: &mut dyn TransducerNetwork,
        (utterance, frames): (usize, usize),
        tokens: &[Label],
        windows: Vec<Range<usize>>,
    ) -> Result<Vec<Nodes>> {
        let (blank, mut state) = (self.scorer.tokenizer().blank(), 0);
        let mut rows: Vec<_> = windows.iter().cloned().map(Nodes::new).collect();
        rows[0].offer(0, Entry { score: 0.0, ..UNREACHED });
        for (row, window) in windows.into_iter().enumerate() {
            if let Some(&token) = tokens[..row].last() {
                let to = 1 + row % 2;
                network.predict(&[Prediction {
                    from: std::mem::replace(&mut state, to),
                    token,
                    to,
                }])?;
            }
            let inputs = (window.start..window.end.min(frames)).map(|frame| JoinerInput {
                utterance,
                frame,
                state,
            });
            for inputs in inputs.collect::<Vec<_>>().chunks(MAX_INPUTS) {
                check_interrupt();
                let logits = self.steps.join(network, inputs, self.scorer.num_classes())?;
                for (&JoinerInput { frame: from, .. }, logits) in inputs.iter().zip(logits) {
                    let before = rows[row].at(from).score;
                    for (class, is_token) in
                        [(blank, false)].into_iter().chain(tokens.get(row).map(|&it| (it, true)))
                    {
                        let class_score = logits.score(class);
                        for (taken, score) in logits.durations(f64::INFINITY) {
                            let to = frames.min(from + taken.max((!is_token).into()));
                            let new = Entry {
                                score: before + class_score + score,
                                from,
                                class_score: class_score as f32,
                                is_token,
                            };
                            rows[row + usize::from(is_token)].offer(to, new);
                        }
                    }
                }
            }
        }
        Ok(rows)
    }

    /// Punctuation may come long after its word, and so is no part of its span.
    fn word_span(&self, tokens: &[TokenSpan], so_far: usize) -> WordSpan {
        let spoken = || tokens.iter().filter(|span| !self.scorer.is_mark(span.token));
        WordSpan {
            start: spoken().next().map_or(so_far, |span| span.start),
            end: spoken().next_back().map_or(so_far, |span| span.end),
            score: spoken().map(|span| span.score).sum::<f64>() / spoken().count() as f64,
            ..WordSpan::default()
        }
    }
}
