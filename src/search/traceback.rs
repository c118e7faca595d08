//! The backpointers from which the best path is recovered.

/// A smaller traceback is not worth garbage-collecting.
const MIN_BYTES_TO_COLLECT: usize = 8 << 20;
/// What comes before the empty path.
const NOTHING: u32 = u32::MAX;

/// The last step of a path, such as an arc, and the position in the traceback of the path before
/// it.
#[derive(Clone, Copy)]
pub(super) struct Backpointer<T> {
    pub(super) step: T,
    pub(super) before: u32,
}

impl<T> Backpointer<T> {
    /// The empty path. `step` is no part of it.
    pub(super) const fn start(step: T) -> Self {
        Self { step, before: NOTHING }
    }
}

/// A tree of paths. Each backpointer is stored after its predecessor.
pub(super) struct Traceback<T> {
    backpointers: Vec<Backpointer<T>>,
    limit: usize,
}

impl<T: Copy> Traceback<T> {
    const MIN_LEN_TO_COLLECT: usize = MIN_BYTES_TO_COLLECT / size_of::<Backpointer<T>>();

    pub(super) fn new() -> Self {
        Self { backpointers: Vec::new(), limit: Self::MIN_LEN_TO_COLLECT }
    }

    /// Records `backpointer`, and gives its position.
    #[inline]
    pub(super) fn push(&mut self, backpointer: Backpointer<T>) -> u32 {
        self.backpointers.push(backpointer);
        (self.backpointers.len() - 1) as u32
    }

    /// Records `backpointers`, and gives the position of the first.
    pub(super) fn extend(&mut self, backpointers: impl Iterator<Item = Backpointer<T>>) -> u32 {
        let first = self.backpointers.len() as u32;
        self.backpointers.extend(backpointers);
        first
    }

    /// The steps of the path that ends with `backpointer`.
    pub(super) fn path(&self, mut backpointer: Backpointer<T>) -> Vec<T> {
        let mut steps = Vec::new();
        while backpointer.before != NOTHING {
            steps.push(backpointer.step);
            backpointer = self.backpointers[backpointer.before as usize];
        }
        steps.reverse();
        steps
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.backpointers.len() >= self.limit
    }

    /// Once the traceback has doubled in size, frees the backpointers that do not lead to one of
    /// `ends`. So memory grows with the length of the audio, not with the length times the number
    /// of active tokens.
    pub(super) fn collect_garbage<'a>(&mut self, ends: impl Iterator<Item = &'a mut Backpointer<T>>)
    where
        T: 'a,
    {
        if !self.is_full() {
            return;
        }
        let ends: Vec<_> = ends.collect();
        let mut is_live = vec![false; self.backpointers.len()];
        for end in &ends {
            let mut position = end.before as usize;
            while let Some(is_live @ false) = is_live.get_mut(position) {
                *is_live = true;
                position = self.backpointers[position].before as usize;
            }
        }
        let mut moved = vec![NOTHING; self.backpointers.len()];
        let new_position = |moved: &[u32], old| moved.get(old as usize).copied().unwrap_or(NOTHING);
        let mut kept = 0;
        for position in (0..is_live.len()).filter(|&position| is_live[position]) {
            let Backpointer { step, before } = self.backpointers[position];
            self.backpointers[kept] = Backpointer { step, before: new_position(&moved, before) };
            moved[position] = kept as u32;
            kept += 1;
        }
        self.backpointers.truncate(kept);
        ends.into_iter().for_each(|end| end.before = new_position(&moved, end.before));
        self.limit = Self::MIN_LEN_TO_COLLECT.max(2 * kept);
    }
}
