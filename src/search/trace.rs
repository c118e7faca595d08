//! The arcs by which the active states were reached.

/// A shorter trace is not worth collecting.
const MIN_STEPS_TO_COLLECT: usize = 1 << 20;

/// The last arc of a path, and the position in the trace of the path before it.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) arc: u32,
    pub(super) before: u32,
}

impl Step {
    /// The empty path.
    pub(super) const START: Self = Self { arc: u32::MAX, before: 0 };
}

/// A tree of paths, in which a step follows the one before it.
pub(super) struct Trace {
    steps: Vec<Step>,
    limit: usize,
}

impl Trace {
    pub(super) fn new() -> Self {
        Self { steps: vec![Step::START], limit: MIN_STEPS_TO_COLLECT }
    }

    /// Records `step`, and gives its position.
    #[inline]
    pub(super) fn push(&mut self, step: Step) -> u32 {
        self.steps.push(step);
        (self.steps.len() - 1) as u32
    }

    /// The arcs of the path that ends with `step`.
    pub(super) fn path(&self, step: Step) -> Vec<u32> {
        let steps =
            std::iter::successors(Some(step), |step| Some(self.steps[step.before as usize]));
        let mut arcs: Vec<_> =
            steps.map(|step| step.arc).take_while(|&arc| arc != Step::START.arc).collect();
        arcs.reverse();
        arcs
    }

    /// Once the trace has doubled, forgets all that does not lead to one of `ends`. So memory
    /// follows the length of the audio, not that times the width of the search.
    pub(super) fn collect<'a>(&mut self, ends: impl Iterator<Item = &'a mut Step>) {
        if self.steps.len() < self.limit {
            return;
        }
        let ends: Vec<_> = ends.collect();
        // First whether a step is needed, and then its new position.
        let mut moved = vec![0_u32; self.steps.len()];
        ends.iter().for_each(|end| moved[end.before as usize] = 1);
        for (position, step) in self.steps.iter().enumerate().rev() {
            moved[step.before as usize] |= moved[position];
        }
        moved[0] = 0;
        let mut kept = 1;
        for position in 1..self.steps.len() {
            if moved[position] != 0 {
                let step = self.steps[position];
                self.steps[kept] = Step { before: moved[step.before as usize], ..step };
                moved[position] = kept as u32;
                kept += 1;
            }
        }
        self.steps.truncate(kept);
        ends.into_iter().for_each(|end| end.before = moved[end.before as usize]);
        self.limit = MIN_STEPS_TO_COLLECT.max(2 * kept);
    }
}
