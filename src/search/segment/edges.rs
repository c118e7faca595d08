//! Widening sentences into the gaps between them, for wildcards and padding.
//!
//! No token bounds a wildcard at the edge of a sentence, as in "It was 1984". So it takes the gap's
//! speech up to the longest pause within its reach.

use std::ops::Range;

use super::costs::CHANCE_GAIN;
use super::placement::Placement;
use super::recording::Recording;
use super::sentence::Sentence;
use crate::Float;

/// A pause between utterances is as long as so many tokens.
const PAUSE_TOKENS: f32 = 4.0;
/// A reading may reach so many tokens past the speech that was given to its sentence.
const MARGIN_TOKENS: f32 = 64.0;

/// The frames of a sentence that was spoken.
#[derive(Clone)]
pub(super) struct Extent {
    /// From its first token to its last. It is empty if the sentence has only wildcards.
    pub(super) tokens: Range<usize>,
    /// With its wildcards.
    pub(super) speech: Range<usize>,
    /// With any untranscribed speech that runs into it with no pause, and so is probably words that it lacks.
    pub(super) judged: Range<usize>,
    pub(super) padded: Range<usize>,
}

impl Extent {
    fn new(tokens: Range<usize>, speech: Range<usize>) -> Self {
        Self { tokens, judged: speech.clone(), padded: speech.clone(), speech }
    }
}

/// The extent of each sentence that was spoken.
pub(super) fn extend<F: Float>(
    recording: &Recording<'_, F>,
    sentences: &[Sentence<'_>],
    placements: &[Placement],
) -> Vec<Option<Extent>> {
    let frames: usize = placements.iter().map(|placement| placement.frames.len()).sum();
    let bytes: usize = placements.iter().map(|it| sentences[it.sentence].text_len()).sum();
    let in_frames = |reach: usize| reach.saturating_mul(frames.div_ceil(bytes.max(1)));
    let mut extents = vec![None; sentences.len()];
    let mut speech: Vec<_> = placements.iter().map(|placement| placement.frames.clone()).collect();
    for next in 0..=placements.len() {
        let (left, right) = (next.checked_sub(1).map(|at| &placements[at]), placements.get(next));
        let gap =
            left.map_or(0, |it| it.frames.end)..right.map_or(recording.len(), |it| it.frames.start);
        let left_reach = left.map_or(0, |it| in_frames(sentences[it.sentence].trailing_reach));
        let right_reach = right.map_or(0, |it| in_frames(sentences[it.sentence].leading_reach));
        let all_pauses = pauses(recording, gap.clone());
        let mut pauses = &all_pauses[..];

        if left_reach > 0 {
            let reached = pauses.partition_point(|pause| pause.start - gap.start <= left_reach);
            let takes_all = reached == pauses.len() && right_reach == 0;
            pauses = &pauses[if takes_all { reached - 1 } else { longest(&pauses[..reached]) }..];
            speech[next - 1].end = pauses[0].start;
        }
        if right_reach > 0 {
            let first = pauses.partition_point(|pause| gap.end - pause.end > right_reach);
            pauses = &pauses[..=if first == 0 { 0 } else { first + longest(&pauses[first..]) }];
            speech[next].start = pauses[pauses.len() - 1].end;
        }
        // A sentence of nothing but wildcards was spoken if the speech that is left fits it.
        if let [first, .., last] = pauses {
            let rest = first.end..last.start;
            let mut between = left.map_or(0, |it| it.sentence + 1)
                ..right.map_or(sentences.len(), |it| it.sentence);
            let fits = |it: &Sentence<'_>| {
                it.slots.is_empty() && in_frames(it.trailing_reach) >= rest.len()
            };
            if let Some(index) = between.find(|&index| fits(&sentences[index])) {
                extents[index] = Some(Extent::new(rest.end..rest.end, rest));
            }
        }
    }
    for (placement, speech) in placements.iter().zip(speech) {
        extents[placement.sentence] = Some(Extent::new(placement.frames.clone(), speech));
    }
    extents
}

/// Sets the frames that are judged, and adds up to `padding` frames at each end, but only half of a pause
/// that other speech shares.
pub(super) fn widen<F: Float>(
    recording: &Recording<'_, F>,
    extents: &mut [Option<Extent>],
    padding: usize,
) {
    let spans: Vec<_> = extents.iter().flatten().map(|extent| extent.speech.clone()).collect();
    for (index, extent) in extents.iter_mut().flatten().enumerate() {
        let Range { start, end } = extent.speech;
        let previous = index.checked_sub(1).map(|before| spans[before].end);
        let next = spans.get(index + 1).map(|span| span.start);
        let last_speech = (previous.unwrap_or(0)..start).rfind(|&at| recording.is_speech(at));
        let next_speech =
            (end..next.unwrap_or(recording.len())).find(|&at| recording.is_speech(at));
        let before = last_speech.map(|at| at + 1).or(previous).map_or(start, |at| (start - at) / 2);
        let after = next_speech.or(next).map_or(recording.len() - end, |at| (at - end) / 2);
        extent.padded = start - before.min(padding)..end + after.min(padding);
        extent.judged = start - until_pause(recording, (previous.unwrap_or(0)..start).rev())
            ..end + until_pause(recording, end..next.unwrap_or(recording.len()));
    }
}

/// Drops each placement that explains little, and into which more untranscribed speech runs than it has
/// itself. A short line that nobody read would otherwise be found in words that sound like it.
pub(super) fn drop_embedded<F: Float>(
    recording: &Recording<'_, F>,
    sentences: &[Sentence<'_>],
    placements: &mut Vec<Placement>,
) {
    let is_embedded = |(at, own): (usize, &Placement)| {
        let (left, right) = (at.checked_sub(1).map(|at| &placements[at]), placements.get(at + 1));
        let (Range { start, end }, sentence) = (own.frames.clone(), &sentences[own.sentence]);
        let before = left.map_or(0, |it| it.frames.end)..start;
        let after = end..right.map_or(recording.len(), |it| it.frames.start);
        // A wildcard explains the speech beside it.
        let open_before = sentence.leading_reach > 0
            || left.is_some_and(|it| sentences[it.sentence].trailing_reach > 0);
        let open_after = sentence.trailing_reach > 0
            || right.is_some_and(|it| sentences[it.sentence].leading_reach > 0);
        let runs_in = || {
            until_pause(recording, before.rev().take_while(|_| !open_before))
                + until_pause(recording, after.take_while(|_| !open_after))
        };
        own.gain < CHANCE_GAIN && runs_in() > own.frames.len()
    };
    let mut embedded =
        placements.iter().enumerate().map(is_embedded).collect::<Vec<_>>().into_iter();
    placements.retain(|_| embedded.next() == Some(false));
}

/// For each sentence that was spoken, its frames and those nearby that no other's tokens have taken.
pub(super) fn surroundings<F: Float>(
    recording: &Recording<'_, F>,
    extents: &[Option<Extent>],
) -> Vec<Option<Range<usize>>> {
    let core =
        |it: &Extent| if it.tokens.is_empty() { it.speech.clone() } else { it.tokens.clone() };
    let (cores, mut passed) = (Vec::from_iter(extents.iter().flatten().map(core)), 0_usize);
    let margin = (MARGIN_TOKENS * recording.token_interval) as usize;
    let around = |Extent { speech, .. }: &Extent| {
        let start = passed.checked_sub(1).map_or(0, |before| cores[before].end);
        passed += 1;
        let end = cores.get(passed).map_or(recording.len(), |next| next.start);
        start.max(speech.start.saturating_sub(margin))..end.min(speech.end.saturating_add(margin))
    };
    let mut windows = extents.iter().flatten().map(around).collect::<Vec<_>>().into_iter();
    extents.iter().map(|extent| extent.as_ref().and_then(|_| windows.next())).collect()
}

/// How many of `frames` it takes to reach the last speech before a pause.
fn until_pause<F: Float>(
    recording: &Recording<'_, F>,
    frames: impl Iterator<Item = usize>,
) -> usize {
    let mut taken = 0;
    for (passed, frame) in frames.enumerate() {
        if (passed - taken) as f32 >= PAUSE_TOKENS * recording.token_interval {
            break;
        } else if recording.is_speech(frame) {
            taken = passed + 1;
        }
    }
    taken
}

/// The runs of silence in a gap. There is one at each end, even if it is empty.
fn pauses<F: Float>(recording: &Recording<'_, F>, gap: Range<usize>) -> Vec<Range<usize>> {
    let (mut pauses, mut start) = (Vec::new(), gap.start);
    for frame in gap.clone().filter(|&frame| recording.is_speech(frame)) {
        if start < frame || pauses.is_empty() {
            pauses.push(start..frame);
        }
        start = frame + 1;
    }
    pauses.push(start..gap.end);
    pauses
}

fn longest(pauses: &[Range<usize>]) -> usize {
    (0..pauses.len()).max_by_key(|&at| pauses[at].len()).unwrap_or(0)
}
