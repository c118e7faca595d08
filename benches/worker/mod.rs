//! Our side of a benchmark, which `harness.py` drives through a pipe.

use std::io;
use std::time::Instant;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A workload that is ready to be timed.
pub(crate) struct Job {
    /// The result, in a form that the driver can check.
    pub(crate) answer: Value,
    /// Does the work once, allocating and freeing its result.
    pub(crate) run: Box<dyn FnMut()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request<W> {
    /// Prepare this workload, and give its answer.
    Load(W),
    /// Run it so many times, and give the seconds.
    Time(u32),
}

/// Answers each line of standard input with a line of JSON.
pub(crate) fn serve<W: DeserializeOwned>(prepare: impl Fn(W) -> ctcgraph::Result<Job>) {
    let mut job = None;
    for line in io::stdin().lines() {
        match serde_json::from_str(&line.unwrap()).unwrap() {
            Request::Load(workload) => {
                println!("{}", job.insert(prepare(workload).unwrap()).answer)
            }
            Request::Time(repeats) => {
                let run = &mut job.as_mut().expect("a workload has been loaded").run;
                let start = Instant::now();
                (0..repeats).for_each(|_| run());
                println!("{}", start.elapsed().as_secs_f64());
            }
        }
    }
}
