//! The backpointers from which the best path is recovered.

/// A shorter traceback is not worth garbage-collecting.
const MIN_LEN_TO_COLLECT: usize = 1 << 20;

/// The last arc of a path, and the position in the traceback of the path before it.
#[derive(Clone, Copy)]
pub(super) struct Backpointer {
    pub(super) arc: u32,
    pub(super) before: u32,
}

impl Backpointer {
    /// The empty path.
    pub(super) const START: Self = Self { arc: u32::MAX, before: 0 };
}

/// A tree of paths. Each backpointer is stored after its predecessor.
pub(super) struct Traceback {
    backpointers: Vec<Backpointer>,
    limit: usize,
}

impl Traceback {
    pub(super) fn new() -> Self {
        Self { backpointers: vec![Backpointer::START], limit: MIN_LEN_TO_COLLECT }
    }

    /// Records `backpointer`, and gives its position.
    #[inline]
    pub(super) fn push(&mut self, backpointer: Backpointer) -> u32 {
        self.backpointers.push(backpointer);
        (self.backpointers.len() - 1) as u32
    }

    /// The arcs of the path that ends with `backpointer`.
    pub(super) fn path(&self, backpointer: Backpointer) -> Vec<u32> {
        let backpointers = std::iter::successors(Some(backpointer), |backpointer| {
            Some(self.backpointers[backpointer.before as usize])
        });
        let mut arcs: Vec<_> = backpointers
            .map(|backpointer| backpointer.arc)
            .take_while(|&arc| arc != Backpointer::START.arc)
            .collect();
        arcs.reverse();
        arcs
    }

    /// Once the traceback has doubled in size, frees the backpointers that do not lead to one of
    /// `ends`. So memory grows with the length of the audio, not with the length times the number
    /// of active tokens.
    pub(super) fn collect_garbage<'a>(&mut self, ends: impl Iterator<Item = &'a mut Backpointer>) {
        if self.backpointers.len() < self.limit {
            return;
        }
        let ends: Vec<_> = ends.collect();
        // First holds whether a backpointer is live, and then its new position.
        let mut moved = vec![0_u32; self.backpointers.len()];
        ends.iter().for_each(|end| moved[end.before as usize] = 1);
        for (position, backpointer) in self.backpointers.iter().enumerate().rev() {
            moved[backpointer.before as usize] |= moved[position];
        }
        moved[0] = 0;
        let mut kept = 1;
        for position in 1..self.backpointers.len() {
            if moved[position] != 0 {
                let backpointer = self.backpointers[position];
                self.backpointers[kept] =
                    Backpointer { before: moved[backpointer.before as usize], ..backpointer };
                moved[position] = kept as u32;
                kept += 1;
            }
        }
        self.backpointers.truncate(kept);
        ends.into_iter().for_each(|end| end.before = moved[end.before as usize]);
        self.limit = MIN_LEN_TO_COLLECT.max(2 * kept);
    }
}
