//! From scores to text.

use std::fmt::{self, Display};
use std::io::Write;
use std::ops::Range;

use rayon::prelude::*;
use serde_json::json;

use super::DecodingGraph;
use crate::corpus::{CorpusError, Matrices, MatrixEntry};
use crate::{
    DecodeError, DecodeOptions, Decoder, Emissions, Error, Excerpt, Float, Hypothesis, Label,
    Result, SymbolTable, TextError, TokenizerOptions, decode, decode_greedy,
};

/// Enough that threads seldom wait for the longest utterance of a batch.
const UTTERANCES_PER_THREAD: usize = 32;
/// How SentencePiece starts a word or, in some models, ends one.
const WORD_MARK: char = '▁';

/// Decodes scores into words, by beam search over a graph or greedily.
#[derive(Clone)]
pub struct Recognizer {
    method: Method,
    /// Of the words, or of the tokens.
    names: SymbolTable,
}

impl fmt::Debug for Recognizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recognizer")
            .field("greedy", &matches!(self.method, Method::Greedy { .. }))
            .field("symbols", &self.names.len())
            .field("logits", &self.takes_logits())
            .finish_non_exhaustive()
    }
}

#[derive(Clone)]
enum Method {
    Search(Box<Decoder>, DecodeOptions),
    Greedy { blank: Label, delimiter: Option<Label>, has_pieces: bool, logits: bool },
}

/// The recognition result for one utterance.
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
    /// Its timestamps, in frames. They are not available for graphs built by other programs.
    pub span: Option<Range<usize>>,
}

impl Recognizer {
    /// Decodes by beam search over `graph`.
    ///
    /// # Errors
    /// Fails if the beam is not positive or `max_active` is 0, or as [`DecodingGraph::decoder`]
    /// does.
    pub fn new(graph: &DecodingGraph, options: DecodeOptions) -> Result<Self> {
        options.check()?;
        let method = Method::Search(graph.decoder()?.into(), options);
        Ok(Self { method, names: graph.words().clone() })
    }

    /// Decodes greedily, taking the best token of each frame. Words are separated by `delimiter`,
    /// which defaults to a space or `<space>` if the table has one, and by SentencePiece's `▁`. If
    /// the table has none of these, each token is a word.
    ///
    /// # Errors
    /// Fails if no blank is found, or if the named blank or delimiter is not in `tokens`.
    pub fn greedy(
        tokens: SymbolTable,
        blank: Option<&str>,
        delimiter: Option<&str>,
    ) -> Result<Self> {
        let options = blank.into_iter().fold(TokenizerOptions::default(), TokenizerOptions::blank);
        Self::greedy_with(tokens, &delimiter.into_iter().fold(options, TokenizerOptions::delimiter))
    }

    /// As [`greedy`](Self::greedy), with the blank and the delimiter that `options` give.
    ///
    /// # Errors
    /// Fails as [`greedy`](Self::greedy) does.
    pub fn greedy_with(tokens: SymbolTable, options: &TokenizerOptions) -> Result<Self> {
        let (tokens, blank) = options.with_blank(tokens)?;
        let id = |symbol: &str| {
            let missing =
                || TextError::MissingSymbol { role: "the delimiter", symbol: symbol.into() };
            tokens.id(symbol).ok_or_else(missing)
        };
        let delimiter = options.delimiter_symbol().map(id).transpose()?;
        let delimiter = delimiter.or(tokens.id(" ")).or(tokens.id("<space>"));
        let has_pieces = tokens.iter().any(|(symbol, _)| symbol.contains(WORD_MARK));
        let method = Method::Greedy { blank, delimiter, has_pieces, logits: false };
        Ok(Self { method, names: tokens })
    }

    /// Applies a log-softmax to each frame first.
    #[must_use]
    pub fn logits(mut self, logits: bool) -> Self {
        match &mut self.method {
            Method::Search(_, options) => options.logits = logits,
            Method::Greedy { logits: flag, .. } => *flag = logits,
        }
        self
    }

    fn takes_logits(&self) -> bool {
        match &self.method {
            Method::Search(_, options) => options.logits,
            Method::Greedy { logits, .. } => *logits,
        }
    }

    /// Recognises a batch, in parallel over utterances.
    ///
    /// # Errors
    /// Fails if the scores contain NaN or have too few classes, or if a frame's best class is not
    /// in the token table.
    pub fn recognize<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Vec<Recognition>> {
        let hypotheses = match &self.method {
            Method::Search(decoder, options) => decode(decoder, emissions, options)?,
            Method::Greedy { blank, logits, .. } => {
                let ([_, _, found], expected) = (emissions.shape(), self.names.num_classes());
                if found < expected {
                    return Err(DecodeError::WrongClasses { found, expected }.into());
                }
                // Extra columns may be padding. Disambiguation symbols do not count as classes.
                let mut hypotheses = decode_greedy(emissions, *blank)?;
                for (utterance, found) in hypotheses.iter_mut().enumerate().filter(|_| *logits) {
                    found.score -=
                        emissions.log_normalizer(utterance, emissions.lengths()[utterance]);
                }
                let mut tokens = hypotheses.iter().flat_map(|hypothesis| &hypothesis.words);
                if let Some(token) = tokens.find(|token| token.id as usize >= expected) {
                    return Err(DecodeError::UnknownClass(token.id).into());
                }
                hypotheses
            }
        };
        hypotheses.iter().map(|hypothesis| self.spell(hypothesis)).collect()
    }

    /// Recognises all of `matrices`, and passes the results to `take` in their order. `warn` is
    /// called for the first matrix whose positive scores show that it does not hold
    /// log-probabilities.
    ///
    /// # Errors
    /// Fails if a matrix cannot be read or [recognized](Self::recognize), or with the error of
    /// `take`.
    pub fn for_each(
        &self,
        matrices: &Matrices,
        warn: impl FnOnce(&dyn Display),
        mut take: impl FnMut(&MatrixEntry, Recognition) -> Result<()>,
    ) -> Result<()> {
        let recognize = |entry: &MatrixEntry| -> Result<_> {
            let scores = entry.read::<f32>()?;
            let at_entry = |error: Error| error.map_place(|_| entry.place());
            let emissions = Emissions::new(scores.data(), [1, scores.rows(), scores.cols()])
                .map_err(at_entry)?;
            let name = |_| format!("{}: {}", entry.place(), Excerpt(entry.key()));
            let warning =
                (!self.takes_logits()).then(|| emissions.positive_scores_warning(name)).flatten();
            Ok((self.recognize(&emissions).map_err(at_entry)?, warning))
        };
        let mut warn = Some(warn);
        for batch in matrices.entries().chunks(UTTERANCES_PER_THREAD * rayon::current_num_threads())
        {
            let results: Vec<_> = batch.par_iter().with_max_len(1).map(recognize).collect();
            for (entry, result) in batch.iter().zip(results) {
                let (found, warning) = result?;
                if let Some(warning) = warning
                    && let Some(warn) = warn.take()
                {
                    warn(&warning);
                }
                found.into_iter().try_for_each(|found| take(entry, found))?;
            }
        }
        Ok(())
    }

    fn spell(&self, hypothesis: &Hypothesis) -> Result<Recognition> {
        // Bytes, since SentencePiece may spell a character as several `<0xNN>`.
        let mut words: Vec<(Vec<u8>, Option<Range<usize>>)> = Vec::new();
        let mut continues_word = false;
        for label in &hypothesis.words {
            let name = self.names.symbol(label.id).ok_or(DecodeError::UnknownClass(label.id))?;
            let (delimiter, has_pieces) = match self.method {
                Method::Greedy { delimiter, has_pieces, .. } => (delimiter, has_pieces),
                Method::Search(..) => (None, false),
            };
            if Some(label.id) == delimiter {
                continues_word = false;
                continue;
            }
            for (index, text) in name.split(|c| has_pieces && c == WORD_MARK).enumerate() {
                continues_word &= index == 0;
                if text.is_empty() {
                    continue;
                }
                let bytes =
                    byte_piece(text).filter(|_| has_pieces).map_or(text.into(), |byte| vec![byte]);
                match words.last_mut().filter(|_| continues_word) {
                    Some((word, span)) => {
                        word.extend(bytes);
                        *span = span.take().zip(label.span.clone()).map(|(a, b)| a.start..b.end);
                    }
                    None => words.push((bytes, label.span.clone())),
                }
                continues_word = has_pieces || delimiter.is_some();
            }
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
    ///
    /// # Errors
    /// Fails if `key` contains white space, or if writing to `out` fails.
    pub fn write_text(&self, key: &str, mut out: impl Write) -> Result<()> {
        if key.contains(char::is_whitespace) {
            return Err(CorpusError::KeyNeedsJson(key.into()).into());
        }
        let gap = if self.words.is_empty() { "" } else { " " };
        Ok(writeln!(out, "{key}{gap}{}", self.text())?)
    }

    /// Writes a line of JSON: `key`, `text`, `score`, `partial` and, if they have times, `words`.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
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
