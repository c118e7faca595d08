//! The transducer loss, against the plain recursion in the log domain and finite differences.

use ctcgraph::algo::Semiring;
use ctcgraph::{Durations, Label, RnntOptions, TokenIds, rnnt_loss, tdt_loss};
use fastrand::Rng;

use crate::common::random_target;

/// `logits` are those of one utterance, with `width` nodes for each frame.
fn plain_loss(
    logits: &[f64],
    [width, classes]: [usize; 2],
    frames: usize,
    target: &[Label],
    blank: Label,
) -> f64 {
    let log_prob = |frame: usize, symbol: usize, class: Label| {
        let row = &logits[(frame * width + symbol) * classes..][..classes];
        row[class as usize] - row.iter().map(|logit| logit.exp()).sum::<f64>().ln()
    };
    let mut alpha = vec![f64::NEG_INFINITY; target.len() + 1];
    alpha[0] = 0.0;
    for frame in 0..frames {
        for (symbol, &token) in target.iter().enumerate() {
            alpha[symbol + 1] = Semiring::Log
                .plus(alpha[symbol + 1], alpha[symbol] + log_prob(frame, symbol, token));
        }
        alpha.iter_mut().enumerate().for_each(|(symbol, it)| *it += log_prob(frame, symbol, blank));
    }
    -alpha[target.len()]
}

#[test]
fn transducer_losses_and_gradients_are_those_of_the_plain_recursion() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let shape @ [_, padded, width, classes] =
            [3, rng.usize(1..12), rng.usize(1..20), rng.usize(2..40)];
        let (blank, each) = (rng.u32(..classes as u32), padded * width * classes);
        let logits: Vec<f64> = (0..3 * each).map(|_| f64::from(6.0 * rng.f32())).collect();
        let frames = [padded, rng.usize(..=padded), rng.usize(..=padded)];
        let lengths = [rng.usize(..width), width - 1, 0];
        let targets = lengths.map(|len| random_target(rng, len, classes as Label, blank));
        let ids = TokenIds::from_lists(&targets, blank).unwrap();
        let wide = rnnt_loss(&logits, shape, &ids, &frames, RnntOptions::default()).unwrap();
        let narrow: Vec<f32> = logits.iter().map(|&logit| logit as f32).collect();
        let narrow = rnnt_loss(&narrow, shape, &ids, &frames, RnntOptions::default()).unwrap();
        let (gradient, narrow_gradient) = (wide.gradient.unwrap(), narrow.gradient.unwrap());
        assert!(
            gradient.iter().zip(narrow_gradient).all(|(a, b)| (a - f64::from(b)).abs() < 1e-5),
            "{seed}"
        );

        for (utterance, own) in logits.chunks(each).enumerate() {
            let loss_at = |step: f64, direction: &[f64]| {
                let moved: Vec<_> = own.iter().zip(direction).map(|(x, d)| x + step * d).collect();
                plain_loss(&moved, [width, classes], frames[utterance], &targets[utterance], blank)
            };
            let direction: Vec<_> = own.iter().map(|_| rng.f64() - 0.5).collect();
            let slope: f64 =
                gradient[utterance * each..].iter().zip(&direction).map(|(g, d)| g * d).sum();
            let (expected, found) = (loss_at(0.0, &direction), wide.values[utterance]);
            if expected == f64::INFINITY {
                assert_eq!((found, slope), (expected, 0.0), "{seed}");
                continue;
            }
            assert!(
                (found - expected).abs() < 1e-10
                    && (narrow.values[utterance] - expected).abs() < 1e-4,
                "{seed}"
            );
            assert!(
                (slope - (loss_at(1e-5, &direction) - loss_at(-1e-5, &direction)) / 2e-5).abs()
                    < 1e-6,
                "{seed}"
            );
        }
    }
}

#[test]
fn a_transducer_batch_that_does_not_fit_is_an_error() {
    let error = |shape, target: &[Label], frames: &[usize]| {
        let ids = TokenIds::from_lists(&[target], 0).unwrap();
        rnnt_loss(&[0.0_f32; 12], shape, &ids, frames, RnntOptions::default())
            .unwrap_err()
            .to_string()
    };
    assert!(error([1, 2, 2, 2], &[1], &[2]).contains("12 logits"));
    assert!(error([1, 2, 2, 3], &[1], &[2, 2]).contains("2 lengths"));
    assert!(error([1, 2, 2, 3], &[1], &[3]).contains("utterance 0 spans the frames 0 to 3"));
    assert!(error([1, 2, 2, 3], &[1, 1], &[2]).contains("the symbols 0 to 2"));
    assert!(error([1, 2, 2, 3], &[3], &[2]).contains("utterance 0 has the symbol 3"));
}

#[test]
fn tdt_and_fastemit_equal_nemos() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/nemo/losses.json");
    let recorded: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let flat = |nested: &serde_json::Value| {
        let nested: Vec<Vec<Vec<Vec<f64>>>> = serde_json::from_value(nested.clone()).unwrap();
        nested.concat().concat().concat()
    };
    let (logits, shape) = (flat(&recorded["logits"]), [2, 4, 3, 7]);
    let targets = TokenIds::from_lists(&[&[1, 2][..], &[2]], 3).unwrap();
    let (options, durations) =
        (RnntOptions::default().fastemit(0.1).clamp(0.3), Durations::new(&[0, 1, 2]).unwrap());
    for (name, found) in [
        ("rnnt with FastEmit", rnnt_loss(&logits, shape, &targets, &[4, 3], options)),
        (
            "tdt with FastEmit",
            tdt_loss(&logits, shape, &targets, &[4, 3], &durations, 0.05, options),
        ),
    ] {
        let (found, losses) = (found.unwrap(), recorded[name]["loss"].as_array().unwrap());
        let expected = losses
            .iter()
            .map(|loss| loss.as_f64().unwrap())
            .chain(flat(&recorded[name]["gradient"]));
        for (own, other) in found.values.iter().chain(&found.gradient.unwrap()).zip(expected) {
            assert!((own - other).abs() < 2e-5, "{name}: {own} for {other}");
        }
    }
}
