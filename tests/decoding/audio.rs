//! Scoring audio with a made-up model, whose scores show which samples each frame had.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ctcgraph::Result;
use ctcgraph::corpus::Matrix;
use ctcgraph::pipeline::{AcousticModel, AudioScorer, Samples};

const RATE: usize = 100;
const HOP: usize = 2;

#[derive(Default)]
struct Echo {
    batch_seconds: f64,
    /// The length of each clip of each batch.
    batches: Arc<Mutex<Vec<Vec<usize>>>>,
}

impl AcousticModel for Echo {
    fn sample_rate(&self) -> u32 {
        RATE as u32
    }

    fn batch_seconds(&self) -> f64 {
        self.batch_seconds
    }

    fn can_pad(&self) -> bool {
        true
    }

    /// As for wav2vec2, the last frame is missing. The frames at each end, which lack context, are wrong.
    fn scores(&self, clips: &[&[f32]]) -> Result<Vec<Matrix<f32>>> {
        self.batches.lock().unwrap().push(clips.iter().map(|clip| clip.len()).collect());
        let of_clip = |clip: &&[f32]| {
            let frames = clip.len() / HOP - 1;
            let row = |at: usize| [clip[at * HOP], -f32::from(at < 10 || at + 10 >= frames)];
            Matrix::new(frames, 2, (0..frames).flat_map(row).collect())
        };
        clips.iter().map(of_clip).collect()
    }

    fn read(&self, _: &Path, _: f64) -> Result<(Samples<'_>, Option<f64>)> {
        Err(std::io::Error::other("there are no files").into())
    }
}

#[test]
fn windows_give_every_frame_once_and_with_context() {
    for (batch_seconds, seconds) in
        [30.0, 100.0].into_iter().flat_map(|it| [29, 31, 52, 53, 200, 2000].map(|s| (it, s)))
    {
        let model = Echo { batch_seconds, ..Echo::default() };
        let batches = model.batches.clone();
        let scorer = AudioScorer::new(Box::new(model), None).unwrap();
        assert_eq!(scorer.frame_shift(), 0.02);
        let samples: Vec<_> = (0..seconds * RATE).map(|at| at as f32).collect();
        let scores = scorer.of_samples(&samples).unwrap();
        assert_eq!(scores.rows(), samples.len() / HOP - 1);
        for (at, row) in scores.iter_rows().enumerate() {
            assert_eq!(row, [(at * HOP) as f32, -f32::from(at < 10 || at + 10 >= scores.rows())]);
        }
        let clips = batches.lock().unwrap()[2..].concat();
        assert!(clips.iter().all(|&len| len <= 30 * RATE), "{clips:?}");
        assert!(clips.iter().sum::<usize>() * 10 <= samples.len() * 11);
    }
}

#[test]
fn bad_audio_is_named() {
    let scorer = AudioScorer::new(Box::<Echo>::default(), Some(0.02)).unwrap();
    let message = |result: Result<Matrix<f32>>| result.unwrap_err().to_string();
    assert!(message(scorer.of_samples(&[])).contains("no samples"));
    assert!(message(scorer.of_samples(&[0.0, f32::NAN])).contains("not a finite number"));
    assert!(message(scorer.of_file("talk.mp3")).starts_with("talk.mp3: "));
    assert_eq!(scorer.of_samples(&[0.5]).unwrap().row(0)[0], 0.5);
}

#[cfg(feature = "cli")]
#[test]
fn the_rust_program_says_how_to_get_a_model_run() {
    let dir = crate::common::Scratch::new();
    dir.write("talk.mp3", "");
    for command in
        ["decode --audio talk.mp3", "scores --audio talk.mp3 -o scores", "lm talk.mp3 -o lm"]
    {
        dir.ctcgraph(&format!("{command} --model some/name"))
            .fails(&["pip install 'ctcgraph[audio]'"]);
    }
}
