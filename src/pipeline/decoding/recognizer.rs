//! From scores to text.

use std::fmt;
use std::sync::Arc;

use ctcgraph_lexicon::is_unspaced_script;
use foldhash::HashSet;
use rayon::prelude::*;

use crate::corpus::{Matrices, MatrixEntry};
use crate::metrics::is_unspaced;
use crate::pipeline::hlg::DecodingGraph;
use crate::pipeline::{PipelineError, Transducer, TransducerModel};
use crate::search::{decode_with_lattices, transcribe};
use crate::{
    DecodeOptions, Decoder, Emissions, Error, ErrorUnit, Excerpt, Float, Hypothesis, Lattice,
    LmDecoder, Result, SearchWarning, TextStyle, Tokenizer, WordScorer,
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
    /// Its scores are the encoder's output.
    Transducer(Transducer),
    Greedy {
        tokenizer: Box<Tokenizer>,
        logits: Option<bool>,
    },
}

impl fmt::Debug for Recognizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut recognizer = f.debug_tuple("Recognizer");
        match &self.0 {
            Method::Graph(decoder, options) => recognizer.field(decoder).field(options),
            Method::Lm(decoder) => recognizer.field(decoder),
            Method::Transducer(transducer) => recognizer.field(&transducer.decoder),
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

/// Decodes greedily, taking the best token of each frame. If no token marks words, each token is one.
impl From<Tokenizer> for Recognizer {
    fn from(tokenizer: Tokenizer) -> Self {
        Self(Method::Greedy { tokenizer: tokenizer.into(), logits: None })
    }
}

impl Recognizer {
    /// Decodes by beam search over `graph`.
    ///
    /// # Errors
    /// Fails if the options are invalid, as for [`decode`](crate::decode), or as [`DecodingGraph::decoder`] does.
    pub fn new(graph: &DecodingGraph, options: DecodeOptions) -> Result<Self> {
        let decoder = graph.decoder()?;
        options.check_for(&decoder)?;
        Ok(Self(Method::Graph(decoder.into(), options)))
    }

    /// Searches with `scorer`, which must be for the kind of model that this is.
    pub(crate) fn of_scorer(
        scorer: WordScorer,
        transducer: Option<Arc<dyn TransducerModel>>,
    ) -> Result<Self> {
        Ok(Self(match transducer {
            Some(model) => Method::Transducer(Transducer::new(model, scorer)?),
            None => Method::Lm(LmDecoder(scorer)),
        }))
    }

    /// As [`DecodeOptions::logits`].
    #[must_use]
    #[doc(hidden)]
    pub fn logits(mut self, logits: impl Into<Option<bool>>) -> Self {
        let logits = logits.into();
        match &mut self.0 {
            Method::Graph(_, options) => options.logits = logits,
            Method::Lm(decoder) => decoder.0.set_logits(logits),
            Method::Transducer(_) => {}
            Method::Greedy { logits: flag, .. } => *flag = logits,
        }
        self
    }

    /// Recognises a batch, in parallel over utterances.
    ///
    /// # Errors
    /// Fails if the scores contain NaN or have too few classes, or if a frame's best class is not
    /// in the token table.
    pub fn recognize<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Vec<Hypothesis>> {
        Ok(self.with_lattices(emissions)?.into_iter().map(|(found, _)| found).collect())
    }

    fn with_lattices<F: Float>(
        &self,
        emissions: &Emissions<'_, F>,
    ) -> Result<Vec<(Hypothesis, Option<Lattice>)>> {
        let found = match &self.0 {
            Method::Graph(decoder, options) => {
                return decode_with_lattices(decoder, emissions, options);
            }
            Method::Lm(decoder) => decoder.decode(emissions)?,
            Method::Transducer(_) => return Err(PipelineError::NeedsCtc("decoding scores").into()),
            Method::Greedy { tokenizer, logits } => transcribe(tokenizer, emissions, *logits)?,
        };
        Ok(found.into_iter().map(|found| (found, None)).collect())
    }

    /// The letter case and the punctuation that it can write.
    pub(crate) fn text_style(&self) -> Option<TextStyle> {
        match &self.0 {
            Method::Graph(decoder, _) => decoder.text_style(),
            Method::Lm(decoder) => Some(decoder.0.tokenizer().text_style()),
            Method::Transducer(it) => Some(it.decoder.scorer().tokenizer().text_style()),
            Method::Greedy { tokenizer, .. } => Some(tokenizer.text_style()),
        }
    }

    /// Words, unless most `references` have none that are marked, or ones that it cannot mark.
    pub(crate) fn error_unit<'a>(
        &self,
        references: impl IntoIterator<Item = &'a str>,
    ) -> ErrorUnit {
        let (tokenizer, has_lexicon) = match &self.0 {
            Method::Graph(..) => return ErrorUnit::suited_to(references),
            Method::Lm(LmDecoder(scorer)) => (scorer.tokenizer(), scorer.has_lexicon()),
            Method::Transducer(it) => {
                (it.decoder.scorer().tokenizer(), it.decoder.scorer().has_lexicon())
            }
            Method::Greedy { tokenizer, .. } => (&**tokenizer, false),
        };
        if has_lexicon && tokenizer.is_unspaced() {
            return ErrorUnit::suited_to(references);
        }
        let has_letters =
            tokenizer.table().tokens().filter(|(name, _)| name.chars().nth(1).is_none()).count();
        let spells = tokenizer.is_unspaced() && 2 * has_letters > tokenizer.table().num_classes();
        let is_unmarked = |word: &str| {
            let is_spelled =
                spells && word.chars().nth(1).is_some() && tokenizer.table().id(word).is_none();
            is_spelled
                || word.matches(is_unspaced_script).nth(1).is_some()
                    && tokenizer.table().id(word).is_none()
        };
        ErrorUnit::chars_if_most(references, |text| {
            is_unspaced(text) || text.split_whitespace().any(is_unmarked)
        })
    }

    fn input_warnings(
        &self,
        emissions: &Emissions<'_, f32>,
        name: impl Fn(usize) -> String,
    ) -> Vec<SearchWarning> {
        match &self.0 {
            Method::Lm(decoder) => decoder.input_warnings(emissions, name),
            _ => Vec::new(),
        }
    }

    /// Recognises all of `matrices`, and passes the results and any lattices to `take` in their order. `warn` is
    /// called for the first warning of each kind.
    ///
    /// # Errors
    /// Fails if a matrix cannot be read or [recognized](Self::recognize), or with the error of
    /// `take`.
    pub fn recognize_all(
        &self,
        matrices: &Matrices,
        mut warn: impl FnMut(&SearchWarning),
        mut take: impl FnMut(&MatrixEntry, &Hypothesis, Option<&Lattice>) -> Result<()>,
    ) -> Result<()> {
        if let Method::Transducer(transducer) = &self.0 {
            for batch in matrices.entries().chunks(UTTERANCES_PER_THREAD) {
                let encoded = batch.iter().map(MatrixEntry::read).collect::<Result<Vec<_>>>()?;
                let (mut network, frames) = transducer.start(&encoded)?;
                let found = transducer.decoder.decode(&mut *network, &frames)?;
                batch.iter().zip(&found).try_for_each(|(entry, found)| take(entry, found, None))?;
            }
            return Ok(());
        }
        let recognize = |entry: &MatrixEntry| -> Result<_> {
            let scores = entry.read::<f32>()?;
            let at_entry = |error: Error| error.map_place(|_| entry.place());
            let emissions = Emissions::new(scores.data(), [1, scores.rows(), scores.cols()])
                .map_err(at_entry)?;
            let name = |_| format!("{}: {}", entry.place(), Excerpt(entry.key()));
            Ok((
                self.with_lattices(&emissions).map_err(at_entry)?,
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
                found
                    .iter()
                    .try_for_each(|(found, lattice)| take(entry, found, lattice.as_ref()))?;
            }
        }
        Ok(())
    }
}
