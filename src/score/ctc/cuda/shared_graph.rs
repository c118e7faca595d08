//! Launches the forward pass for one large graph that all utterances share. shared_graph.cu explains
//! the method and the structs.

use super::Forward;
use super::graph_job::GraphJob;
use super::shared_graph_plan::WARPS;
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::{Address, DeviceRepr, Grid, Kernel, Module, module};
use crate::fsa::gpu_plans::{FourTerms, GpuPlans, SharedGraphPlan, Task};
use crate::score::trellis::cuda::{Part, Workspace};
use crate::score::trellis::emissions::Shape;

static MODULE: Module = module!("score_ctc_shared_graph");
const EMISSIONS: Kernel = MODULE.kernel("shared_graph_emissions");
const STEP: Kernel = MODULE.kernel("shared_graph_step");
const POSTERIORS: Kernel = MODULE.kernel("shared_graph_posteriors");
const TOTALS: Kernel = MODULE.kernel("shared_graph_totals");

/// A product is kept for each node and frame. With more of them, a group would need over 4 GiB, so
/// the batch goes to graph.cu, which keeps checkpoints.
const MAX_PRODUCTS: usize = 1 << 25;
/// The exponents of more frames could add up to more than a `Scaled<float>` holds.
const MAX_FRAMES: usize = 1 << 20;
/// `FLOOR` × 2 `TOP` / `TOP`², over the rounding error of `f32`.
const FLOOR_OVER_ERROR: f64 = 1.0 / (1_u128 << 100) as f64;

type Lanes = [u32; WARP];

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Pass {
    first_task: u32,
    blocks: u32,
    frame: i32,
    is_second: u32,
}

#[repr(C)]
struct Job {
    graph: GraphJob,
    tasks: Address<Task>,
    terms: Address<FourTerms>,
    arrays: [Address<Lanes>; 6],
    passes: [Pass; 2],
    frames: u32,
    vertices: u32,
    nodes: u32,
    columns: u32,
    least_sum: f32,
    unused: u32,
}

// SAFETY: it is `repr(C)` plain data.
unsafe impl DeviceRepr for Job {}

pub(super) struct SharedGraph {
    groups: usize,
    frames: usize,
    /// The lengths, emissions, rows, peaks, products and sums.
    arrays: [Part<Lanes>; 6],
}

impl SharedGraph {
    /// Reserves the arrays, unless these kernels do not suit the graphs or the batch.
    pub(super) fn new(plans: &GpuPlans, shape: &Shape, workspace: &mut Workspace) -> Option<Self> {
        let graph = plans.shared.as_ref().map(|_| &plans.summaries[0])?;
        let (groups, &frames) = (shape.lengths.len().div_ceil(WARP), shape.lengths.iter().max()?);
        if !(1..=MAX_FRAMES).contains(&frames) || frames * graph.vertices > MAX_PRODUCTS {
            return None;
        }
        let (rows, peaks) = (4 * graph.vertices, 2 * (frames + 2));
        let lens = [1, frames * graph.columns, rows, peaks, frames * graph.nodes, frames];
        Some(Self { groups, frames, arrays: lens.map(|len| workspace.reserve(groups * len)) })
    }

    /// Leaves a total in each utterance for which it is exact.
    ///
    /// # Safety
    /// `graph` and `forward` must describe the workspace that this was planned in, with the
    /// utterances prepared, and `plans` must be those that it was planned with.
    pub(super) unsafe fn queue<F>(
        &self,
        plans: &GpuPlans,
        graph: GraphJob,
        forward: &Forward<'_, F>,
    ) -> Result<()> {
        let (plan, summary) = (plans.shared.as_ref().expect("`new` found it"), &plans.summaries[0]);
        let floors = (summary.vertices * (self.frames + 1)) as f64 * plan.floor_weight;
        let mut job = Job {
            graph,
            tasks: plan.tasks.address(),
            terms: plan.terms.address(),
            arrays: self.arrays.each_ref().map(|part| part.within(forward.workspace)),
            passes: Default::default(),
            frames: self.frames as u32,
            vertices: summary.vertices as u32,
            nodes: summary.nodes as u32,
            columns: summary.columns as u32,
            least_sum: (floors * FLOOR_OVER_ERROR) as f32,
            unused: 0,
        };
        let launch = |kernel, blocks_per_group: usize, job: &Job| {
            let grid = Grid {
                blocks: (self.groups * blocks_per_group) as u32,
                threads: (WARPS * WARP) as u32,
                shared_bytes: (2 * WARPS * size_of::<Lanes>()) as u32,
            };
            // SAFETY: the caller guarantees the workspace, in which `new` reserved the arrays.
            unsafe { forward.emissions.gpu.launch(kernel, grid, job) }
        };
        launch(&EMISSIONS, self.frames, &job)?;
        for passes in self.passes(plan) {
            job.passes = passes;
            launch(&STEP, (passes[0].blocks + passes[1].blocks) as usize, &job)?;
        }
        launch(&POSTERIORS, self.frames, &job)?;
        Ok(launch(&TOTALS, 1, &job)?)
    }

    /// The forward and the backward part of each launch.
    fn passes(&self, plan: &SharedGraphPlan) -> impl Iterator<Item = [Pass; 2]> {
        let frames = self.frames as i32;
        // The two frames add up to an odd number, so the directions pass each other without meeting.
        let sum = (frames - 2) | 1;
        (-1..frames).flat_map(move |ahead| {
            let behind = sum - ahead;
            let pass = move |[first, end]: [u32; 2], frame: i32| Pass {
                first_task: first,
                blocks: (end - first) / WARPS as u32,
                frame,
                is_second: (ahead > behind).into(),
            };
            let has_backward = (0..frames).contains(&behind);
            plan.levels.iter().map(move |&[forward, backward]| {
                [
                    pass(forward, ahead),
                    if has_backward { pass(backward, behind) } else { Pass::default() },
                ]
            })
        })
    }
}
