//! The CTC decoder that needs no graph.

use crate::search::SearchWarning;
use crate::search::scorer::{LmOptions, LmVocabulary, ModelKind, WordScorer};
use crate::{Emissions, Float, NgramLm, Result, Tokenizer};

/// CTC prefix beam search with shallow fusion of an n-gram model, which it queries as it goes. It
/// needs no graph, and can write words that the model lacks. Clones are cheap, and threads can
/// share it.
///
/// ```
/// use ctcgraph::{Emissions, LmDecoder, LmOptions, NgramLm, SymbolTable, Tokenizer};
///
/// let table = SymbolTable::from_symbols(["<blk>", "|", "a", "c", "k", "t"])?;
/// let tokenizer = Tokenizer::new(table, &Default::default())?;
/// let lm = NgramLm::read("fixtures/ngram/tiny.arpa")?;
/// let decoder = LmDecoder::new(&tokenizer, &lm)?.with_options(LmOptions::default().nbest(2))?;
/// let scores = [
///     [-9.0_f32, -9.0, -9.0, -0.9, -0.5, -9.0], // k is likelier than c
///     [-9.0, -9.0, 0.0, -9.0, -9.0, -9.0],
///     [-9.0, -9.0, -9.0, -9.0, -9.0, 0.0],
/// ];
/// let found = decoder.decode(&Emissions::new(scores.as_flattened(), [1, 3, 6])?)?;
/// assert_eq!(found[0].text(), "cat");
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LmDecoder(#[doc(hidden)] pub WordScorer);

impl LmDecoder {
    /// Prepares a decoder with the default options, in time proportional to the vocabulary.
    ///
    /// Words are parted as the tokenizer has it. If no token marks them, the model decides where they
    /// end. The model's letter case need not be the tokens'.
    ///
    /// # Errors
    /// Fails if the tokens can spell none of the model's words, or are more than 2¹⁹.
    pub fn new(tokenizer: &Tokenizer, lm: &NgramLm) -> Result<Self> {
        Self::with_vocabulary(tokenizer, lm, &LmVocabulary::default())
    }

    /// As [`new`](Self::new), with another vocabulary than the model's, or with its unit stated.
    ///
    /// # Errors
    /// Fails as [`new`](Self::new) does.
    pub fn with_vocabulary(
        tokenizer: &Tokenizer,
        lm: &NgramLm,
        vocabulary: &LmVocabulary,
    ) -> Result<Self> {
        WordScorer::new(ModelKind::Ctc, tokenizer, Some((lm, vocabulary))).map(Self)
    }

    /// A decoder that finds the likeliest texts by their acoustic scores and hotwords alone.
    ///
    /// # Errors
    /// Fails if there are more than 2¹⁹ classes.
    pub fn without_lm(tokenizer: &Tokenizer) -> Result<Self> {
        WordScorer::new(ModelKind::Ctc, tokenizer, None).map(Self)
    }

    /// The same decoder with other options. Nothing is rebuilt but the hotwords.
    ///
    /// # Errors
    /// Fails if the beam is not positive, `max_active` or `nbest` is 0, `alpha` is negative, or a
    /// weight is not a number within ±10⁶.
    pub fn with_options(&self, options: LmOptions) -> Result<Self> {
        self.0.with_options(options).map(Self)
    }

    /// The options.
    pub fn options(&self) -> &LmOptions {
        self.0.options()
    }

    /// What the call that made this decoder left out: words of the model, or hotwords, that the
    /// tokens cannot spell.
    pub fn warnings(&self) -> &[SearchWarning] {
        self.0.warnings()
    }

    /// What is suspect about `emissions`: an utterance with no frames, or more classes than the
    /// table has. `name` turns an utterance's index into its
    /// name in a message.
    #[doc(hidden)]
    pub fn input_warnings<F: Float>(
        &self,
        emissions: &Emissions<'_, F>,
        name: impl Fn(usize) -> String,
    ) -> Vec<SearchWarning> {
        let ([_, _, found], expected) = (emissions.shape(), self.0.num_classes());
        let empty = emissions.lengths().iter().position(|&frames| frames == 0);
        let warnings = [
            empty.map(|utterance| SearchWarning::NoFrames { utterance: name(utterance) }),
            (found > expected).then_some(SearchWarning::ExtraClasses { found, expected }),
        ];
        warnings.into_iter().flatten().collect()
    }

    pub(super) fn check(&self, shape: [usize; 3]) -> Result<()> {
        self.0.classes().check_width(shape)?;
        self.0.check_file()
    }
}
