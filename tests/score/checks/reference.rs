//! Slow, plain ways to the right answer, in `f64` logs.

use ctcgraph::{EPSILON, Fsa, Label, WILDCARD};

const NONE: f64 = f64::NEG_INFINITY;

fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == NONE { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// The class whose score `label` takes.
fn class_of(label: Label, frame: &[f64]) -> usize {
    let better = |best: usize, class: usize| if frame[class] > frame[best] { class } else { best };
    if label == WILDCARD { (0..frame.len()).fold(0, better) } else { label as usize }
}

pub(crate) fn log_softmax(scores: &[f64], classes: usize) -> Vec<f64> {
    let normalize = |frame: &[f64]| {
        let sum = frame.iter().copied().fold(NONE, log_add);
        frame.iter().map(|score| score - sum).collect::<Vec<_>>()
    };
    scores.chunks(classes).flat_map(normalize).collect()
}

/// The loss and its gradient by the textbook algorithm. ε arcs must lead to higher states.
pub(crate) fn forward_backward(
    fsa: &Fsa,
    scores: &[f64],
    classes: usize,
    logits: bool,
) -> (f64, Vec<f64>) {
    let scores = if logits { log_softmax(scores, classes) } else { scores.to_vec() };
    let frames: Vec<&[f64]> = scores.chunks(classes).collect();
    let arcs: Vec<_> = fsa
        .arcs_with_sources()
        .map(|(from, arc)| (from as usize, arc.next as usize, arc))
        .collect();
    let mut before = vec![vec![NONE; fsa.num_states()]; frames.len() + 1];
    let mut after = before.clone();
    let mut gradient = vec![0.0; scores.len()];
    let Some(start) = before[0].first_mut() else { return (f64::INFINITY, gradient) };
    *start = 0.0;
    after[frames.len()] = fsa.final_scores().iter().map(|&score| score.into()).collect();
    // The frames that an arc takes from time `t`, and its score.
    let step = |t: usize, arc: &ctcgraph::Arc| match (arc.input, frames.get(t)) {
        (EPSILON, _) => Some((0, f64::from(arc.score))),
        (label, frame) => {
            frame.map(|frame| (1, f64::from(arc.score) + frame[class_of(label, frame)]))
        }
    };
    for t in 0..=frames.len() {
        for (from, to, arc) in &arcs {
            if let Some((took, score)) = step(t, arc) {
                before[t + took][*to] = log_add(before[t + took][*to], before[t][*from] + score);
            }
        }
    }
    for t in (0..=frames.len()).rev() {
        for (from, to, arc) in arcs.iter().rev() {
            if let Some((took, score)) = step(t, arc) {
                after[t][*from] = log_add(after[t][*from], after[t + took][*to] + score);
            }
        }
    }
    let total = after[0][0];
    if total == NONE {
        return (f64::INFINITY, gradient);
    }
    for (t, frame) in frames.iter().enumerate() {
        for (from, to, arc) in &arcs {
            if let Some((1, score)) = step(t, arc) {
                let share = before[t][*from] + score + after[t + 1][*to] - total;
                gradient[t * classes + class_of(arc.input, frame)] -= share.exp();
            }
        }
    }
    if logits {
        gradient.iter_mut().zip(&scores).for_each(|(slope, score)| *slope += score.exp());
    }
    (-total, gradient)
}

/// The labels and the score of every path, one by one.
pub(crate) fn enumerate(fsa: &Fsa, scores: &[f64], classes: usize) -> Vec<(Vec<Label>, f64)> {
    let frames: Vec<&[f64]> = scores.chunks(classes).collect();
    let mut open = Vec::from_iter(fsa.states().next().map(|start| (start, Vec::new(), 0.0)));
    let mut paths = Vec::new();
    while let Some((state, labels, score)) = open.pop() {
        for arc in fsa.arcs_from(state) {
            let score = score + f64::from(arc.score);
            match (arc.input, frames.get(labels.len())) {
                (EPSILON, _) => open.push((arc.next, labels.clone(), score)),
                (label, Some(frame)) => {
                    open.push((
                        arc.next,
                        [&labels[..], &[label]].concat(),
                        score + frame[class_of(label, frame)],
                    ));
                }
                (_, None) => {}
            }
        }
        let total = score + f64::from(fsa.final_scores()[state as usize]);
        if labels.len() == frames.len() && total > NONE {
            paths.push((labels, total));
        }
    }
    paths
}

pub(crate) fn enumerated_loss(fsa: &Fsa, scores: &[f64], classes: usize) -> f64 {
    -enumerate(fsa, scores, classes).iter().map(|path| path.1).fold(NONE, log_add)
}

/// The best path by a full table. Of arcs that tie the last wins, and there must be no ε.
pub(crate) fn viterbi(fsa: &Fsa, scores: &[f64], classes: usize) -> (f64, Vec<Label>) {
    let arcs: Vec<_> = fsa.arcs_with_sources().collect();
    let mut row = vec![NONE; fsa.num_states()];
    row[0] = 0.0;
    let mut table = Vec::new();
    for frame in scores.chunks(classes) {
        let (mut next, mut choices) = (vec![NONE; row.len()], vec![0_u32; row.len()]);
        for (index, (from, arc)) in arcs.iter().enumerate() {
            let score = row[*from as usize] + f64::from(arc.score) + frame[arc.input as usize];
            if score >= next[arc.next as usize] {
                (next[arc.next as usize], choices[arc.next as usize]) = (score, index as u32);
            }
        }
        row = next;
        table.push(choices);
    }
    let ends = row.iter().zip(fsa.final_scores()).map(|(score, &end)| score + f64::from(end));
    let (mut state, score) = ends.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    let mut labels = Vec::new();
    for choices in table.iter().rev() {
        let (from, arc) = arcs[choices[state] as usize];
        labels.push(arc.input);
        state = from as usize;
    }
    labels.reverse();
    (score, labels)
}
