//! Ordering the work within one frame.

/// Values grouped by a key from `0..len`. Each group keeps the order in which its values came.
pub(super) struct Groups<T> {
    /// Where each group starts, and then where the last one ends.
    pub(super) starts: Vec<u32>,
    pub(super) values: Vec<T>,
}

impl<T: Copy + Default> Groups<T> {
    pub(super) fn new(len: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; len + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let mut values = vec![T::default(); starts[len + 1] as usize];
        // Each group's cursor ends up as the start of the next.
        for (key, value) in pairs {
            let cursor = &mut starts[key as usize + 1];
            values[*cursor as usize] = value;
            *cursor += 1;
        }
        starts.pop();
        Self { starts, values }
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(super) fn get(&self, key: usize) -> &[T] {
        &self.values[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

/// Vertices by the longest run of edges that leads to them. Those of one level can be computed at
/// once, when the levels before are done.
pub(super) struct Levels {
    /// The vertices of each level, in order.
    pub(super) members: Groups<u32>,
    /// The position of each vertex among all members.
    pub(super) ranks: Vec<u32>,
}

impl Levels {
    /// `levels` gives the lowest level that each vertex may have. The error is a vertex on or after a cycle.
    pub(super) fn new(
        mut levels: Vec<u32>,
        edges: impl Iterator<Item = (u32, u32)> + Clone,
    ) -> Result<Self, u32> {
        let mut waiting = vec![0_u32; levels.len()];
        edges.clone().for_each(|(_, to)| waiting[to as usize] += 1);
        let successors = Groups::new(levels.len(), edges);
        let mut ready: Vec<usize> = (0..levels.len()).filter(|&v| waiting[v] == 0).collect();
        while let Some(from) = ready.pop() {
            for &to in successors.get(from) {
                let to = to as usize;
                levels[to] = levels[to].max(levels[from] + 1);
                waiting[to] -= 1;
                if waiting[to] == 0 {
                    ready.push(to);
                }
            }
        }
        if let Some(stuck) = waiting.iter().position(|&edges| edges > 0) {
            return Err(stuck as u32);
        }
        let depth = levels.iter().max().map_or(1, |&deepest| deepest as usize + 1);
        let members = Groups::new(depth, levels.iter().copied().zip(0..));
        let mut ranks = vec![0; levels.len()];
        (0..).zip(&members.values).for_each(|(rank, &vertex)| ranks[vertex as usize] = rank);
        Ok(Self { members, ranks })
    }
}
