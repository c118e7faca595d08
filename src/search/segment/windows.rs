//! The frames in which each sentence is searched for.
//!
//! Anchors are only hints. A window reaches well past those of its sentence and of its neighbours, so
//! the Viterbi search can overrule a few wrong ones.

use std::ops::Range;

use super::anchors;
use super::recording::Recording;
use super::sentence::Sentence;
use crate::Float;

/// On each side, a window includes the nearest sentence that has anchors, and at least so many anchors.
const MARGIN_ANCHORS: usize = 16;
/// A sentence this far from every anchor, and from both ends of the text, is taken to be unspoken.
const MAX_DISTANCE: usize = 24;
/// In an unrelated text, anchors are few and windows long. Both reaches are then halved until, beyond
/// what a short recording may take, this many windows cover the average frame. That keeps the time linear.
const MAX_OVERLAP: usize = 64;
const SPARE_FRAMES: usize = 1 << 22;

/// The window of each sentence, if it has one. Their starts do not fall.
pub(super) fn find<F: Float>(
    recording: &Recording<'_, F>,
    sentences: &[Sentence<'_>],
) -> Vec<Option<Range<usize>>> {
    let (mut text, mut ends) = (Vec::new(), Vec::new());
    let spelled = || sentences.iter().filter(|sentence| !sentence.slots.is_empty());
    for sentence in spelled() {
        let tokens = sentence.slots.iter().map(|slot| slot.token);
        text.extend(tokens.filter(|&token| Some(token) != recording.units.separator));
        ends.push(text.len());
    }
    let (heard, frames): (Vec<_>, Vec<_>) = recording.greedy_tokens().unzip();
    let anchors = anchors::find(&text, &heard);
    let owners: Vec<_> =
        anchors.iter().map(|anchor| ends.partition_point(|&end| end <= anchor.text)).collect();
    let mut anchored = owners.clone();
    anchored.dedup();

    let anchors_before = |sentence: usize| owners.partition_point(|&owner| owner < sentence);
    let frame_of = |anchor: usize| anchors.get(anchor).map(|anchor| frames[anchor.heard]);
    let window = |own: usize, halvings: u32| {
        let (margin, max_distance) =
            ((MARGIN_ANCHORS >> halvings).max(1), MAX_DISTANCE >> halvings);
        let (before, rest) = anchored.split_at(anchored.partition_point(|&other| other < own));
        let to_previous = own - before.last().unwrap_or(&0);
        let to_next = rest.first().unwrap_or(&ends.len()) - own;
        let after = rest.strip_prefix(&[own]).unwrap_or(rest);
        let start = before.last().and_then(|&first| {
            frame_of(anchors_before(first).min(anchors_before(own).checked_sub(margin)?))
        });
        let end = after.first().and_then(|&last| {
            frame_of(anchors_before(last + 1).max(anchors_before(own + 1) + margin) - 1)
        });
        (to_previous.min(to_next) <= max_distance)
            .then(|| start.unwrap_or(0)..end.unwrap_or(recording.len()))
    };
    let all = |halvings| (0..ends.len()).map(move |own| window(own, halvings));
    let fits = |&halvings: &u32| {
        all(halvings).flatten().map(|frames| frames.len()).sum::<usize>()
            <= SPARE_FRAMES + MAX_OVERLAP * recording.len()
    };
    let mut windows = all((0..MARGIN_ANCHORS.ilog2()).find(fits).unwrap_or(MARGIN_ANCHORS.ilog2()));
    let of_sentence = |it: &Sentence<'_>| it.slots.first().and_then(|_| windows.next()?);
    sentences.iter().map(of_sentence).collect()
}
