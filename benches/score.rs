//! Our side of `score.py`.

mod worker;

use std::hint::black_box;
use std::path::PathBuf;

use ctcgraph::{
    AlignOptions, Arc, Device, EPSILON, Emissions, Fsa, FsaVec, Label, LossOptions, Result,
    TokenIds, Topology, align, ctc_graphs, loss,
};
use serde_json::json;
use worker::Job;

#[derive(serde::Deserialize)]
struct Workload {
    task: Task,
    /// A dense array of `f32`.
    scores: PathBuf,
    shape: [usize; 3],
    lengths: Vec<usize>,
    targets: Vec<Vec<Label>>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Task {
    Loss,
    Logits,
    General,
    Bigram,
    Align,
}

fn main() {
    worker::serve(|Workload { task, scores: path, shape, lengths, targets }| {
        let bytes = std::fs::read(&path)?;
        let scores: Vec<f32> =
            bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
        drop(bytes);
        let chains =
            ctc_graphs(&TokenIds::from_lists(&targets, 0)?, Topology::Standard, Device::Cpu)?;
        let graphs = match task {
            Task::General => FsaVec::from_fsas(&chains.to_fsas()?)?,
            Task::Bigram => FsaVec::from_fsas(&[bigram(shape[2] as Label)?])?,
            _ => chains,
        };
        let work = move || -> Result<(Vec<f64>, Vec<f32>)> {
            let emissions = Emissions::new(&scores, shape)?.with_lengths(&lengths)?;
            if task == Task::Align {
                let alignments = align(&graphs, &emissions, AlignOptions::default())?;
                return Ok((alignments.iter().map(|one| one.score).collect(), Vec::new()));
            }
            let loss =
                loss(&graphs, &emissions, LossOptions::default().logits(task == Task::Logits))?;
            Ok((loss.values().to_vec(), loss.gradient(&emissions)?))
        };

        // Linux starts a new peak of resident memory when told to.
        std::fs::write("/proc/self/clear_refs", "5")?;
        let before = peak_bytes()?;
        let (values, gradient) = work()?;
        let memory = (peak_bytes()? - before).saturating_sub(size_of_val(&*gradient));
        let gradient: Vec<u8> = gradient.into_iter().flat_map(f32::to_ne_bytes).collect();
        std::fs::write(path.with_extension("gradient"), gradient)?;
        let answer = json!({"values": values, "memory": memory});
        Ok(Job { answer, run: Box::new(move || drop(black_box(work().unwrap()))) })
    });
}

fn peak_bytes() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.unwrap().trim().parse::<usize>().unwrap() << 10)
}

/// The standard topology composed with a full token bigram, as the denominator of LF-MMI is. State
/// `t` is within token `t`, and state `classes + t - 1` is the blank after it. A token's successors sum
/// to 1.
fn bigram(classes: Label) -> Result<Fsa> {
    let score = -((classes - 1) as f32).ln();
    let mut arcs = Vec::new();
    for state in 0..2 * classes - 1 {
        let is_token = (1..classes).contains(&state);
        arcs.push((
            state,
            Arc::new(0, EPSILON, if is_token { classes + state - 1 } else { state }),
        ));
        arcs.extend((1..classes).map(|token| match token == state {
            true => (state, Arc::new(token, EPSILON, token)),
            false => (state, Arc::new(token, token, token).with_score(score)),
        }));
    }
    Fsa::new(vec![0.0; 2 * classes as usize - 1], arcs)
}
