use serde_json::json;

use crate::pipeline::Job;
use crate::{GpuInfo, Result, gpus};

/// List the devices, or say why CUDA is not usable
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph devices --json")]
pub(super) struct Args {
    /// Print a JSON object for each: device, and threads, or name, compute_capability and memory,
    /// or error
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self, job: &Job) -> Result<()> {
        let threads = rayon::current_num_threads();
        let mut rows =
            vec![(format!("cpu\t{threads} threads"), json!({"device": "cpu", "threads": threads}))];
        match gpus() {
            Ok(gpus) => rows.extend(gpus.iter().map(describe)),
            Err(why) => {
                rows.push((
                    format!("cuda\t{why}"),
                    json!({"device": "cuda", "error": why.to_string()}),
                ));
            }
        }
        let mut output = job.file("-")?;
        for (text, json) in rows {
            let line = if self.json { json.to_string() } else { text };
            output.write_with(|out| writeln!(out, "{line}"))?;
        }
        output.close()
    }
}

fn describe(gpu: &GpuInfo) -> (String, serde_json::Value) {
    let GpuInfo { device, name, compute_capability: (major, minor), memory, .. } = gpu;
    let capability = format!("{major}.{minor}");
    (
        format!("{device}\t{name}, compute capability {capability}, {} MiB", memory >> 20),
        json!({"device": device.to_string(), "name": name, "compute_capability": capability, "memory": memory}),
    )
}
