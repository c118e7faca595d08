//! From scores to text.

use std::fmt::{self, Display};

use foldhash::HashSet;
use rayon::prelude::*;

use super::DecodingGraph;
use crate::corpus::{Matrices, MatrixEntry};
use crate::search::{Detokenizer, TimedToken};
use crate::{
    DecodeError, DecodeOptions, DecodedWord, Decoder, Emissions, Error, Excerpt, Float, Hypothesis,
    Label, LmDecoder, Recognition, RecognizedWord, Result, SearchWarning, SymbolTable, TextError,
    TokenizerOptions, decode, decode_greedy,
};

/// Enough that threads seldom wait for the longest utterance of a batch.
const UTTERANCES_PER_THREAD: usize = 32;

/// Decodes scores into words: by beam search over a graph or with an n-gram model, or greedily.
#[derive(Clone)]
pub struct Recognizer(Method);

#[derive(Clone)]
enum Method {
    Graph(Box<Decoder>, DecodeOptions),
    Lm(LmDecoder),
    Greedy { detokenizer: Detokenizer, blank: Label, logits: bool },
}

impl fmt::Debug for Recognizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut recognizer = f.debug_tuple("Recognizer");
        match &self.0 {
            Method::Graph(decoder, options) => recognizer.field(decoder).field(options),
            Method::Lm(decoder) => recognizer.field(decoder),
            Method::Greedy { .. } => recognizer.field(&"greedy"),
        }
        .finish()
    }
}

impl From<LmDecoder> for Recognizer {
    fn from(decoder: LmDecoder) -> Self {
        Self(Method::Lm(decoder))
    }
}

impl Recognizer {
    /// Decodes by beam search over `graph`.
    ///
    /// # Errors
    /// Fails if the options are invalid, as for [`decode`], or as [`DecodingGraph::decoder`] does.
    pub fn new(graph: &DecodingGraph, options: DecodeOptions) -> Result<Self> {
        let decoder = graph.decoder()?;
        options.check_for(&decoder)?;
        Ok(Self(Method::Graph(decoder.into(), options)))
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
        let detokenizer = Detokenizer::new(tokens, delimiter);
        Ok(Self(Method::Greedy { detokenizer, blank, logits: false }))
    }

    /// Applies a log-softmax to each frame first.
    #[must_use]
    pub fn logits(mut self, logits: bool) -> Self {
        match &mut self.0 {
            Method::Graph(_, options) => options.logits = logits,
            Method::Lm(decoder) => decoder.set_logits(logits),
            Method::Greedy { logits: flag, .. } => *flag = logits,
        }
        self
    }

    /// Recognises a batch, in parallel over utterances.
    ///
    /// # Errors
    /// Fails if the scores contain NaN or have too few classes, or if a frame's best class is not
    /// in the token table.
    pub fn recognize<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Vec<Recognition>> {
        match &self.0 {
            Method::Graph(decoder, options) => {
                let found = decode(decoder, emissions, options)?;
                Ok(found.into_iter().map(|found| name_words(found, decoder.words())).collect())
            }
            Method::Lm(decoder) => decoder.decode(emissions),
            Method::Greedy { detokenizer, blank, logits } => {
                transcribe(detokenizer, *blank, emissions, *logits)
            }
        }
    }

    fn input_warnings(
        &self,
        emissions: &Emissions<'_, f32>,
        name: impl Fn(usize) -> String,
    ) -> Vec<SearchWarning> {
        match &self.0 {
            Method::Lm(decoder) => decoder.input_warnings(emissions, name),
            Method::Graph(_, DecodeOptions { logits: true, .. })
            | Method::Greedy { logits: true, .. } => Vec::new(),
            _ => emissions.positive_scores_warning(name).into_iter().collect(),
        }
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
        take: impl FnMut(&MatrixEntry, Recognition) -> Result<()>,
    ) -> Result<()> {
        let mut warn = Some(warn);
        self.for_each_with_warnings(
            matrices,
            |warning| warn.take().map_or((), |warn| warn(warning)),
            take,
        )
    }

    /// As [`for_each`](Self::for_each), with a call of `warn` for the first warning of each kind.
    ///
    /// # Errors
    /// Fails as [`for_each`](Self::for_each) does.
    pub fn for_each_with_warnings(
        &self,
        matrices: &Matrices,
        mut warn: impl FnMut(&SearchWarning),
        mut take: impl FnMut(&MatrixEntry, Recognition) -> Result<()>,
    ) -> Result<()> {
        let recognize = |entry: &MatrixEntry| -> Result<_> {
            let scores = entry.read::<f32>()?;
            let at_entry = |error: Error| error.map_place(|_| entry.place());
            let emissions = Emissions::new(scores.data(), [1, scores.rows(), scores.cols()])
                .map_err(at_entry)?;
            let name = |_| format!("{}: {}", entry.place(), Excerpt(entry.key()));
            Ok((
                self.recognize(&emissions).map_err(at_entry)?,
                self.input_warnings(&emissions, name),
            ))
        };
        let mut kinds = HashSet::default();
        for batch in matrices.entries().chunks(UTTERANCES_PER_THREAD * rayon::current_num_threads())
        {
            let results: Vec<_> = batch.par_iter().with_max_len(1).map(recognize).collect();
            for (entry, result) in batch.iter().zip(results) {
                let (found, warnings) = result?;
                let is_new =
                    |&warning: &&SearchWarning| kinds.insert(std::mem::discriminant(warning));
                warnings.iter().filter(is_new).for_each(&mut warn);
                found.into_iter().try_for_each(|found| take(entry, found))?;
            }
        }
        Ok(())
    }
}

fn transcribe<F: Float>(
    detokenizer: &Detokenizer,
    blank: Label,
    emissions: &Emissions<'_, F>,
    logits: bool,
) -> Result<Vec<Recognition>> {
    // Extra columns may be padding. Disambiguation symbols do not count as classes.
    let ([_, _, found], expected) = (emissions.shape(), detokenizer.tokens().num_classes());
    if found < expected {
        return Err(DecodeError::WrongClasses { found, expected }.into());
    }
    let spell = |(utterance, found): (usize, Hypothesis)| {
        let tokens: Vec<Label> = found.words.iter().map(|token| token.id).collect();
        let is_listed = |id| (id as usize) < expected && detokenizer.tokens().symbol(id).is_some();
        if let Some(&id) = tokens.iter().find(|&&id| !is_listed(id)) {
            return Err(DecodeError::UnknownClass(id).into());
        }
        let words = detokenizer.words(found.words.into_iter().map(|token| TimedToken {
            id: token.id,
            span: token.span.unwrap_or_default(),
            starts_word: detokenizer.is_unspaced(),
            probability: None,
        }));
        let frames = if logits { emissions.lengths()[utterance] } else { 0 };
        let score = found.score - emissions.log_normalizer(utterance, frames);
        Ok(Recognition {
            words,
            tokens,
            score,
            lm_score: 0.0,
            partial: false,
            nbest: Vec::new(),
            lattice: None,
        })
    };
    decode_greedy(emissions, blank)?.into_iter().enumerate().map(spell).collect()
}

fn name_words(found: Hypothesis, names: Option<&SymbolTable>) -> Recognition {
    let word = |word: DecodedWord| RecognizedWord {
        word: names.and_then(|names| names.symbol(word.id)).unwrap_or_default().into(),
        span: word.span,
        confidence: word.confidence,
    };
    Recognition {
        words: found.words.into_iter().map(word).collect(),
        tokens: Vec::new(),
        score: found.score,
        lm_score: found.graph_score,
        partial: found.partial,
        nbest: found.nbest.into_iter().map(|entry| name_words(entry, names)).collect(),
        lattice: found.lattice,
    }
}
