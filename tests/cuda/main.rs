//! The GPU gives what the CPU gives. `scripts/test` runs these on the stand-in driver, and
//! `scripts/gpu-check` on a real GPU. They read no files, so that the executable can travel.

#[path = "../common/mod.rs"]
mod common;

#[path = "../score/checks/mod.rs"]
mod checks;

mod boundaries;
mod caller;
mod foreign;
mod graphs;
mod shared_graph;
mod splice;
mod stand_in;
mod step;

use checks::test_all_checks;
use ctcgraph::{Device, gpus};

test_all_checks!(GPU, #[ignore = "needs a CUDA driver"]);

const GPU: Device = Device::Cuda(0);

/// The last GPU, which is not the first if there are several.
fn last_gpu() -> Device {
    gpus().unwrap().last().unwrap().device
}
