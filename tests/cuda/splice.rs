//! Splicing frames.

use ctcgraph::Device;
use ctcgraph::corpus::{Matrix, Real, Splice};

use crate::{GPU, last_gpu};

#[track_caller]
fn assert_same<T: Real>(splice: Splice, rows: usize, cols: usize, value: fn(u32) -> T) {
    let matrix = Matrix::new(rows, cols, (0..(rows * cols) as u32).map(value).collect()).unwrap();
    let cpu = splice.apply(&matrix).unwrap();
    assert!(splice.apply_on(matrix, GPU).unwrap() == cpu, "{splice:?} of {rows} by {cols}");
}

#[test]
#[ignore = "needs a CUDA driver"]
fn spliced_frames_equal_the_cpus() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (rows, cols) = (rng.usize(..30), rng.usize(1..14));
        let splice = Splice::default().expand(rng.usize(..7), rng.usize(..7));
        let splice = splice.rearrange(rng.bool()).trim(rng.usize(..=rows / 2));
        assert_same(splice, rows, cols, |at| at as f32);
        assert_same(splice, rows, cols, |at| f64::from(at) / 3.0);
    }
    // More values than the grid has threads.
    assert_same(Splice::default().expand(5, 5).rearrange(true), 700, 39, |at| at as f32);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn spliced_frames_can_stay_on_any_gpu() {
    let Device::Cuda(ordinal) = last_gpu() else { unreachable!() };
    let matrix = Matrix::new(2, 1, vec![1.0_f32, 2.0]).unwrap();
    let spliced = Splice::default().expand(1, 0).apply_on_gpu(&matrix, ordinal).unwrap();
    assert_eq!((spliced.device(), spliced.rows(), spliced.cols()), (last_gpu(), 2, 2));
    assert_ne!(spliced.address(), 0);
    assert_eq!(spliced.download().unwrap().data(), [1.0, 1.0, 1.0, 2.0]);
}
