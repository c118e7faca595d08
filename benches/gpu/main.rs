//! Times the CUDA code on a real GPU. It needs no files, so that the executable can travel.

mod graphs;

use std::time::{Duration, Instant};

use ctcgraph::{Device, Result, gpus};

const GPU: Device = Device::Cuda(0);

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn run() -> Result<()> {
    println!("On {}", gpus()?[0].name);
    graphs::run()
}

/// Warms up, lets the two take turns, and gives each one's median time for one run.
fn median_times(mut works: [&mut dyn FnMut() -> Result<()>; 2]) -> Result<[Duration; 2]> {
    const TURNS: usize = 11;
    const TURN: Duration = Duration::from_millis(50);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..=TURNS {
        for (work, times) in works.iter_mut().zip(&mut times) {
            let (start, mut runs) = (Instant::now(), 0);
            while runs == 0 || start.elapsed() < TURN {
                work()?;
                runs += 1;
            }
            times.push(start.elapsed() / runs);
        }
    }
    Ok(times.map(|mut times| *times[1..].select_nth_unstable(TURNS / 2).1))
}
