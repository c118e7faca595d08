//! Forced alignment of a raw transcript by a transducer.
//!
//! A greedy search goes first. Each word that it hears gets the model's own letter case and
//! punctuation, without which the model would doubt it. Those words also anchor the others, so the
//! joiner runs on a band of the grid, and the cost grows as the length does.

use std::ops::Range;

use crate::metrics::{Edit, edits};
use crate::search::as_written;
use crate::text::{Reader, Script};
use crate::{
    Alignment, DecodedWord, LmOptions, Readings, Result, TextStyle, TokenIds, TransducerDecoder,
    TransducerNetwork, Unknowns,
};

/// A word is sought from so many anchors before it to as many after it, and so many frames further.
const ANCHORS: usize = 3;
const MARGIN_FRAMES: usize = 8;
/// The band may have this many nodes, and so many more for each frame.
const MAX_NODES: usize = 1 << 18;
const MAX_NODES_PER_FRAME: usize = 256;

/// As [`align_text`](crate::pipeline::align_text), for a batch of utterances with so many `frames`. A long
/// text that has too little in common with its speech gets no path.
///
/// # Errors
/// Fails as [`TransducerDecoder::align`] does.
pub fn align_text_by_transducer(
    decoder: &TransducerDecoder,
    network: &mut dyn TransducerNetwork,
    frames: &[usize],
    texts: &[&str],
    readings: &Readings,
) -> Result<Vec<(Alignment, Unknowns)>> {
    align_texts(
        decoder,
        network,
        frames,
        texts,
        &Reader::new(decoder.scorer().tokenizer(), readings),
    )
}

pub(crate) fn align_texts(
    decoder: &TransducerDecoder,
    network: &mut dyn TransducerNetwork,
    frames: &[usize],
    texts: &[&str],
    reader: &Reader<'_>,
) -> Result<Vec<(Alignment, Unknowns)>> {
    if texts.len() != frames.len() {
        return Err(crate::ScoreError::Count {
            what: "texts",
            found: texts.len(),
            utterances: frames.len(),
        }
        .into());
    }
    let found =
        decoder.with_options(LmOptions::default().max_active(1))?.decode(network, frames)?;
    let align = |utterance: usize| {
        let (heard, frames) = (Heard::new(&found[utterance].words), frames[utterance]);
        let script = heard.respell(reader, texts[utterance]);
        let (ids, unknowns) =
            decoder.scorer().tokenizer().for_raw_text().encode(&[script.spoken()])?;
        let windows = heard.windows(&ids, frames);
        if windows.iter().map(Range::len).sum::<usize>() > MAX_NODES + MAX_NODES_PER_FRAME * frames
        {
            return Ok((Alignment { score: f64::NEG_INFINITY, ..Alignment::default() }, unknowns));
        }
        let mut alignment =
            decoder
                .align_within(network, (utterance, frames), (&ids, 0), |at| windows[at].clone())?;
        if alignment.score.is_finite() {
            alignment.words = as_written(&script, std::mem::take(&mut alignment.words));
        }
        Ok((alignment, unknowns))
    };
    (0..texts.len()).map(align).collect()
}

/// The words of the greedy search.
struct Heard<'a> {
    words: &'a [DecodedWord],
    style: TextStyle,
    plain: Vec<String>,
}

impl<'a> Heard<'a> {
    fn new(words: &'a [DecodedWord]) -> Self {
        let style = TextStyle::plain();
        Self { words, plain: words.iter().map(|word| style.apply(&word.word)).collect(), style }
    }

    /// For each of `words`, the heard one that it equals but for case and punctuation.
    fn matches<'w>(&self, words: impl Iterator<Item = &'w str>) -> Vec<Option<&'a DecodedWord>> {
        let plain: Vec<_> = words.map(|word| self.style.apply(word)).collect();
        let (mut heard, mut matches) = (self.words.iter(), Vec::new());
        for edit in edits(&Vec::from_iter(&plain), &Vec::from_iter(&self.plain)) {
            let other = (edit != Edit::Deletion).then(|| heard.next()).flatten();
            matches
                .extend((edit != Edit::Insertion).then(|| other.filter(|_| edit == Edit::Match)));
        }
        matches
    }

    /// The script of `text`, with each word's reading as near to the model's as can be told.
    fn respell<'t>(&self, reader: &Reader<'_>, text: &'t str) -> Script<'t> {
        let (mut script, all) = (reader.transcript(text), format!(" {} ", self.plain.join(" ")));
        script.list_words();
        for word in script.words.iter_mut().filter(|word| word.readings.len() > 1) {
            let is_heard =
                |reading: &str| all.contains(&format!(" {} ", self.style.apply(reading)));
            let heard = word.readings.iter().position(|reading| is_heard(reading));
            word.chosen = heard.unwrap_or(usize::from(!reader.can_spell(word.written)));
        }
        let is_in_capitals = !text.contains(char::is_lowercase);
        let writes_small = self.words.iter().any(|word| word.word.contains(char::is_lowercase));
        let mut matches = self.matches(script.spoken().split_whitespace()).into_iter();
        for word in &mut script.words {
            let respell = |(part, heard): (&str, Option<&DecodedWord>)| match heard {
                Some(heard) => heard.word.clone(),
                None if is_in_capitals && writes_small => part.to_lowercase(),
                None => part.into(),
            };
            let reading = &mut word.readings[word.chosen];
            let parts: Vec<_> = reading.split_whitespace().zip(&mut matches).map(respell).collect();
            *reading = parts.join(" ").into();
        }
        script
    }

    /// The frames in which each of `ids` is sought.
    fn windows(&self, ids: &TokenIds, frames: usize) -> Vec<Range<usize>> {
        let matches = ids.words(0).zip(self.matches(ids.words(0).map(|word| word.text)));
        let anchors: Vec<_> =
            matches.filter_map(|(word, heard)| Some((word.tokens.start, heard?.frame))).collect();
        let window = |position: usize| {
            let next = anchors.partition_point(|&(start, _)| start <= position);
            let first = next
                .checked_sub(ANCHORS)
                .map_or(0, |at| anchors[at].1.saturating_sub(MARGIN_FRAMES));
            first
                ..anchors
                    .get(next + ANCHORS - 1)
                    .map_or(frames, |it| frames.min(it.1 + MARGIN_FRAMES))
        };
        (0..ids[0].len()).map(window).collect()
    }
}
