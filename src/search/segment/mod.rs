//! CTC segmentation: finding the sentences of an imperfect text in a long recording.
//!
//! `anchors` matches the greedy transcript with the text, which gives each sentence a window of frames.
//! `placement` runs a Viterbi search in those windows, in which sentences may be skipped and any
//! speech may lie between them. `choice` picks the reading of each number or abbreviation, after which the
//! sentences are placed again where they lie. `timestamps` then aligns the words of each.

mod anchors;
mod choice;
mod costs;
mod edges;
mod placement;
mod recording;
mod sentence;
mod timestamps;
mod trellis;
mod unspaced;
mod windows;

use std::ops::Range;

use rayon::prelude::*;

use super::{DecodeError, ModelOutput, SearchWarning};
use crate::score::Emissions;
use crate::simd::float::Float;
use crate::text::{MAX_SENTENCE_BYTES, Reader, Script};
use crate::{Cue, Error, Place, Prose, Result, TextError, Tokenizer, Unknowns, WordSpan};
pub(crate) use choice::as_written;
use costs::CHANCE_GAIN;
use placement::Placement;
use recording::Recording;
use sentence::{Sentence, Units};

/// If less than this share of both the text and the speech is matched, they may be unrelated.
const MIN_MATCHED_SHARE: f64 = 0.25;

/// The options of [`segment`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct SegmentOptions {
    logits: Option<bool>,
    padding: usize,
    min_confidence: Option<f64>,
}

impl SegmentOptions {
    /// Applies a log-softmax to each frame first or, with `false`, takes the scores as they are. By
    /// default, logits and probabilities are [recognized](ModelOutput).
    pub fn logits(self, logits: impl Into<Option<bool>>) -> Self {
        Self { logits: logits.into(), ..self }
    }

    /// Widens each sentence by up to so many frames at each end, but at most halfway to other speech.
    pub fn padding(self, frames: usize) -> Self {
        Self { padding: frames, ..self }
    }

    /// Leaves out the sentences that were not spoken, or whose confidence is lower.
    pub fn min_confidence(self, min_confidence: f64) -> Self {
        Self { min_confidence: Some(min_confidence), ..self }
    }
}

/// A sentence, and where it was spoken.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// Its position among the sentences, from 0.
    pub index: usize,
    /// The sentence as it was given.
    pub text: String,
    /// Its frames, or `None` if it was not spoken.
    pub span: Option<Range<usize>>,
    /// The measure of [`Alignment::confidence`](crate::Alignment::confidence), or 0 if it was not
    /// spoken.
    pub confidence: f64,
    /// Its words, if it was spoken.
    pub words: Vec<WordSpan>,
    #[doc(hidden)]
    pub cue: Option<Cue>,
}

/// The result of [`segment`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Segmentation {
    /// The sentences in their order, which is also that of their spans. Spans do not overlap.
    pub segments: Vec<Segment>,
    /// The length of the recording.
    pub frames: usize,
    /// The number of sentences that were not spoken.
    pub unspoken: usize,
    /// The number that were spoken, but are left out for their low confidence.
    pub rejected: usize,
    /// The units that the model cannot spell, unless all are digits and symbols.
    pub unknowns: Option<Unknowns>,
    /// Signs that the scores or the text are not what they should be.
    pub warnings: Vec<SearchWarning>,
}

/// Finds each of `sentences` in one recording, in time proportional to its length.
///
/// Any sentence may be unspoken, and any speech may lie between two sentences. The text is raw: it is
/// folded to the case of the tokens, and its punctuation and markup are dropped. The audio chooses how
/// each English number or abbreviation is read, and a wildcard stands for `*` and whatever else the model
/// cannot spell.
///
/// ```
/// use ctcgraph::{Emissions, SegmentOptions, SymbolTable, Tokenizer, segment};
///
/// let table = SymbolTable::from_symbols(["<blk>", "H", "I", "N", "O"])?;
/// let tokenizer = Tokenizer::new(table, &Default::default())?;
/// let certain = |best| (0..5).map(move |class| if class == best { 0.0 } else { -20.0 });
/// let scores: Vec<f32> = [0, 1, 2, 0].into_iter().flat_map(certain).collect();
/// let emissions = Emissions::new(&scores, [1, 4, 5])?;
///
/// let found = segment(&tokenizer, &["No.", "Hi!"], &emissions, SegmentOptions::default())?;
/// assert_eq!((&found.segments[0].span, &found.segments[1].span), (&None, &Some(1..3)));
/// # Ok::<(), ctcgraph::Error>(())
/// ```
///
/// # Errors
/// Fails if `emissions` is not one utterance, lacks a class of the text, or has NaN or +∞; if the
/// minimum confidence is not from 0 to 1; if a sentence has more than 4 MiB; or as [`Tokenizer::encode`] does.
pub fn segment<F: Float, T: AsRef<str> + Sync>(
    tokenizer: &Tokenizer,
    sentences: &[T],
    emissions: &Emissions<'_, F>,
    options: SegmentOptions,
) -> Result<Segmentation> {
    segment_text(tokenizer, &Prose::of_sentences(sentences), emissions, options)
}

/// As [`segment`], for a text that is yet to be cut into sentences, or that has readings of its own.
///
/// # Errors
/// Fails as [`segment`] does.
pub fn segment_text<F: Float>(
    tokenizer: &Tokenizer,
    text: &Prose,
    emissions: &Emissions<'_, F>,
    options: SegmentOptions,
) -> Result<Segmentation> {
    segment_with_progress(tokenizer, text, emissions, options, |_| {})
}

/// `progress` is called with the fraction of the sentences that has been searched.
pub(crate) fn segment_with_progress<F: Float>(
    tokenizer: &Tokenizer,
    text: &Prose,
    emissions: &Emissions<'_, F>,
    options: SegmentOptions,
    progress: impl FnMut(f64),
) -> Result<Segmentation> {
    options.min_confidence.into_iter().try_for_each(check_min_confidence)?;
    if let Some(index) = text.sentences.iter().position(|it| it.len() > MAX_SENTENCE_BYTES) {
        let cause = TextError::beyond("the sentence", MAX_SENTENCE_BYTES, "bytes");
        return Err(Error::at(Place::Text { index, offset: 0 }, cause));
    }
    let output = ModelOutput::new(tokenizer).logits(options.logits);
    output.read(emissions, |emissions, logits| {
        find_sentences(tokenizer, text, emissions, options.logits(logits), progress)
    })
}

/// Sets the chosen readings of `script`, which is spoken in the one utterance of `emissions`.
pub(crate) fn choose_readings<F: Float>(
    reader: &Reader<'_>,
    script: &mut Script<'_>,
    emissions: &Emissions<'_, F>,
) -> Result<()> {
    let units = Units::new(&reader.tokenizer);
    let recording = Recording::new(emissions, &units, false)?;
    choice::choose(&recording, reader, script, 0..recording.len())
}

fn find_sentences<F: Float>(
    tokenizer: &Tokenizer,
    text: &Prose,
    emissions: &Emissions<'_, F>,
    options: SegmentOptions,
    progress: impl FnMut(f64),
) -> Result<Segmentation> {
    let (reader, tokenizer, texts) =
        (Reader::new(tokenizer, &text.readings), tokenizer.for_raw_text(), &text.sentences);
    let mut scripts: Vec<_> = texts.par_iter().map(|text| reader.prose(text)).collect();
    let encode = |scripts: &[Script<'_>]| {
        tokenizer.encode(&Vec::from_iter(scripts.iter().map(Script::spoken)))
    };
    let (as_given, as_chosen);
    let mut unknowns;
    (as_given, unknowns) = encode(&scripts)?;
    let units = Units::new(tokenizer);
    let recording = Recording::new(emissions, &units, options.logits == Some(true))?;
    let mut sentences = recording.sentences(&as_given)?;

    let windows = windows::find(&recording, &sentences);
    let mut placements = placement::search(&recording, &sentences, &windows, progress);
    let mismatch = mismatch(&recording, &sentences, &placements);
    placements.retain(|placement| mismatch.is_none() || placement.gain >= CHANCE_GAIN);
    let mut windows =
        edges::surroundings(&recording, &edges::extend(&recording, &sentences, &placements));
    scripts.par_iter_mut().zip(&windows).try_for_each(|(script, window)| match window {
        Some(window) if script.has_choices() => {
            choice::choose(&recording, &reader, script, window.clone())
        }
        _ => Ok(()),
    })?;
    if scripts.iter().flat_map(|script| &script.words).any(|word| word.chosen > 0) {
        (as_chosen, unknowns) = encode(&scripts)?;
        sentences = recording.sentences(&as_chosen)?;
        windows
            .iter_mut()
            .zip(&sentences)
            .for_each(|(window, it)| _ = window.take_if(|_| it.slots.is_empty()));
        placements = placement::search(&recording, &sentences, &windows, |_| ());
    }
    edges::drop_embedded(&recording, &sentences, &mut placements);
    let mut extents = edges::extend(&recording, &sentences, &placements);
    edges::widen(&recording, &mut extents, options.padding);

    let describe = |(index, extent): (usize, &Option<edges::Extent>)| {
        let align = |extent| {
            let (words, confidence) = timestamps::align(&recording, &sentences[index], extent);
            (as_written(&scripts[index], words), confidence)
        };
        let (words, confidence) = extent.as_ref().map(align).unwrap_or_default();
        let (span, cue) =
            (extent.as_ref().map(|it| it.padded.clone()), text.cues.get(index).cloned());
        Segment { index, text: texts[index].clone(), span, confidence, words, cue }
    };
    let mut segments: Vec<_> = extents.par_iter().enumerate().map(describe).collect();
    let unspoken = segments.iter().filter(|segment| segment.span.is_none()).count();
    let mut rejected = 0;
    if let Some(least) = options.min_confidence {
        segments.retain(|segment| segment.span.is_some() && segment.confidence >= least);
        rejected = texts.len() - unspoken - segments.len();
    }
    let lacks_letters = unknowns.iter().any(|(unit, _)| unit.contains(char::is_alphabetic));
    Ok(Segmentation {
        segments,
        frames: recording.len(),
        unspoken,
        rejected,
        unknowns: lacks_letters.then_some(unknowns),
        warnings: recording.warning().into_iter().chain(mismatch).collect(),
    })
}

fn check_min_confidence(value: f64) -> Result<(), DecodeError> {
    let (name, rule) = ("the minimum confidence", "from 0 to 1");
    (0.0..=1.0).contains(&value).then_some(()).ok_or(DecodeError::BadOption {
        name,
        value: value as f32,
        rule,
    })
}

/// A warning if the text and the speech have little in common.
fn mismatch<F: Float>(
    recording: &Recording<'_, F>,
    sentences: &[Sentence<'_>],
    placements: &[Placement],
) -> Option<SearchWarning> {
    let speech = |frames: Range<usize>| frames.filter(|&at| recording.is_speech(at)).count();
    let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    let tokens = sentences.iter().map(|sentence| sentence.slots.len()).sum();
    let text = share(placements.iter().map(|it| sentences[it.sentence].slots.len()).sum(), tokens);
    let matched = placements.iter().map(|placement| speech(placement.frames.clone())).sum();
    let speech = share(matched, speech(0..recording.len()));
    (!sentences.is_empty() && text.max(speech) < MIN_MATCHED_SHARE)
        .then_some(SearchWarning::UnrelatedText { text, speech })
}
