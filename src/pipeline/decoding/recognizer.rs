//! From scores to text.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

use rayon::prelude::*;
use serde_json::json;

use super::DecodingGraph;
use crate::corpus::{CorpusError, Matrices, MatrixEntry};
use crate::{
    DecodeError, DecodeOptions, Decoder, Emissions, Excerpt, Float, Hypothesis, Label, Result,
    SymbolTable, TextError, decode, decode_greedy,
};

/// Enough that threads seldom wait for the longest utterance of a batch.
const UTTERANCES_PER_THREAD: usize = 32;
/// Rounding lifts no log-probability above this.
const HIGHEST_SCORE: f32 = 0.01;
/// How SentencePiece starts a word.
const WORD_START: char = '▁';

/// Turns scores into words, by a search of a graph or greedily.
#[derive(Clone)]
pub struct Recognizer {
    method: Method,
    /// Of the words, or of the tokens.
    names: SymbolTable,
}

#[derive(Clone)]
enum Method {
    Search(Box<Decoder>, DecodeOptions),
    Greedy { blank: Label, delimiter: Option<Label>, has_pieces: bool },
}

/// What was heard in one utterance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recognition {
    /// The words.
    pub words: Vec<RecognizedWord>,
    /// As [`Hypothesis::score`].
    pub score: f64,
    /// As [`Hypothesis::partial`].
    pub partial: bool,
}

/// One word of a [`Recognition`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecognizedWord {
    /// Its spelling.
    pub word: String,
    /// Its frames. Another program's graph does not tell them.
    pub span: Option<Range<usize>>,
}

impl Recognizer {
    /// Searches `graph`.
    pub fn new(graph: &DecodingGraph, options: DecodeOptions) -> Result<Self> {
        options.check()?;
        let method = Method::Search(graph.decoder()?.into(), options);
        Ok(Self { method, names: graph.words().clone() })
    }

    /// Takes the best token of each frame. Words are parted by `delimiter`, which defaults to a
    /// listed space, and by SentencePiece's `▁`. In a table with neither, each token is a word.
    pub fn greedy(
        tokens: SymbolTable,
        blank: Option<&str>,
        delimiter: Option<&str>,
    ) -> Result<Self> {
        let id = |role, symbol: &str| {
            tokens
                .id(symbol)
                .ok_or_else(|| TextError::MissingSymbol { role, symbol: symbol.into() })
        };
        let blank = match blank {
            Some(symbol) => id("the blank", symbol)?,
            None => tokens.blank_id().ok_or(TextError::NoBlank)?,
        };
        let delimiter = delimiter.map(|symbol| id("the delimiter", symbol)).transpose()?;
        let delimiter = delimiter.or(tokens.id(" "));
        let has_pieces = tokens.iter().any(|(symbol, _)| symbol.starts_with(WORD_START));
        Ok(Self { method: Method::Greedy { blank, delimiter, has_pieces }, names: tokens })
    }

    /// Recognises a batch, with an utterance to a thread.
    pub fn recognize<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Vec<Recognition>> {
        let hypotheses = match &self.method {
            Method::Search(decoder, options) => decode(decoder, emissions, options)?,
            Method::Greedy { blank, .. } => {
                let ([_, _, found], expected) = (emissions.shape(), self.names.num_classes());
                if found < expected {
                    return Err(DecodeError::WrongClasses { found, expected }.into());
                }
                // Models pad their output. The table's `#0` and the like are no classes either.
                let hypotheses = decode_greedy(emissions, *blank)?;
                let mut tokens = hypotheses.iter().flat_map(|hypothesis| &hypothesis.words);
                if let Some(token) = tokens.find(|token| token.id as usize >= expected) {
                    return Err(DecodeError::UnknownClass(token.id).into());
                }
                hypotheses
            }
        };
        hypotheses.iter().map(|hypothesis| self.spell(hypothesis)).collect()
    }

    /// Recognises all of `matrices`, and hands the results to `take` in their order. `warn` is told
    /// of the first matrix that cannot hold log-probabilities.
    pub fn for_each(
        &self,
        matrices: &Matrices,
        warn: impl FnOnce(&dyn Display),
        mut take: impl FnMut(&MatrixEntry, Recognition) -> Result<()>,
    ) -> Result<()> {
        let recognize = |entry: &MatrixEntry| -> Result<_> {
            let scores = entry.read::<f32>()?;
            let found = Emissions::new(scores.data(), [1, scores.rows(), scores.cols()])
                .and_then(|emissions| self.recognize(&emissions));
            // Without an early exit, this is vectorised.
            let too_high = scores.data().iter().fold(false, |any, &s| any | (s > HIGHEST_SCORE));
            Ok((found.map_err(|error| error.map_place(|_| entry.place()))?, too_high))
        };
        let mut warn = Some(warn);
        for batch in matrices.entries().chunks(UTTERANCES_PER_THREAD * rayon::current_num_threads())
        {
            let results: Vec<_> = batch.par_iter().with_max_len(1).map(recognize).collect();
            for (entry, result) in batch.iter().zip(results) {
                let (found, too_high) = result?;
                if let Some(warn) = warn.take_if(|_| too_high) {
                    warn(&format_args!(
                        "{}: {} has scores above 0, so they are not log-probabilities; take the \
                         log of probabilities, or the log-softmax of logits",
                        entry.place(),
                        Excerpt(entry.key())
                    ));
                }
                found.into_iter().try_for_each(|found| take(entry, found))?;
            }
        }
        Ok(())
    }

    fn spell(&self, hypothesis: &Hypothesis) -> Result<Recognition> {
        // Bytes, since SentencePiece may spell a character as several `<0xNN>`.
        let mut words: Vec<(Vec<u8>, Option<Range<usize>>)> = Vec::new();
        let mut goes_on = false;
        for label in &hypothesis.words {
            let name = self.names.symbol(label.id).ok_or(DecodeError::UnknownClass(label.id))?;
            let (delimiter, has_pieces) = match self.method {
                Method::Greedy { delimiter, has_pieces, .. } => (delimiter, has_pieces),
                Method::Search(..) => (None, false),
            };
            let piece = name.strip_prefix(WORD_START).filter(|_| has_pieces);
            let is_delimiter = Some(label.id) == delimiter;
            goes_on &= piece.is_none() && !is_delimiter;
            let text = piece.unwrap_or(name);
            if is_delimiter || text.is_empty() {
                continue;
            }
            let bytes =
                byte_piece(text).filter(|_| has_pieces).map_or(text.into(), |byte| vec![byte]);
            match words.last_mut().filter(|_| goes_on) {
                Some((word, span)) => {
                    word.extend(bytes);
                    *span = span.take().zip(label.span.clone()).map(|(a, b)| a.start..b.end);
                }
                None => words.push((bytes, label.span.clone())),
            }
            goes_on = has_pieces || delimiter.is_some();
        }
        let word = |(bytes, span): (Vec<u8>, _)| RecognizedWord {
            word: String::from_utf8_lossy(&bytes).into_owned(),
            span,
        };
        let words = words.into_iter().map(word).collect();
        Ok(Recognition { words, score: hypothesis.score, partial: hypothesis.partial })
    }
}

fn byte_piece(piece: &str) -> Option<u8> {
    u8::from_str_radix(piece.strip_prefix("<0x")?.strip_suffix('>')?, 16).ok()
}

impl Recognition {
    /// The words, joined by spaces.
    pub fn text(&self) -> String {
        self.words.iter().map(|word| word.word.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Writes the line `key word word ...`.
    pub fn write_text(&self, key: &str, mut out: impl Write) -> Result<()> {
        if key.contains(char::is_whitespace) {
            return Err(CorpusError::KeyNeedsJson(key.into()).into());
        }
        let gap = if self.words.is_empty() { "" } else { " " };
        Ok(writeln!(out, "{key}{gap}{}", self.text())?)
    }

    /// Writes a line of JSON: `key`, `text`, `score`, `partial` and, if they have times, `words`.
    pub fn write_json(&self, key: &str, mut out: impl Write) -> Result<()> {
        let mut object =
            json!({"key": key, "text": self.text(), "score": self.score, "partial": self.partial});
        let timed = self.words.iter().map(|RecognizedWord { word, span }| {
            span.as_ref().map(|span| json!({"word": word, "start": span.start, "end": span.end}))
        });
        if let Some(words) = timed.collect::<Option<Vec<_>>>() {
            object["words"] = words.into();
        }
        Ok(writeln!(out, "{object}")?)
    }
}
