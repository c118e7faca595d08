//! A prefix tree (trie) in flat arrays.

use std::ops::{Index, Range};

use crate::threads::check_interrupt_at;

pub(super) type Node = u32;
/// The empty prefix.
pub(super) const ROOT: Node = 0;
/// Stands for every string that is not a prefix of a key.
pub(super) const OUTSIDE: Node = Node::MAX;

/// Nodes are in breadth-first order, so the children of each are neighbours.
#[derive(Clone)]
pub(super) struct PrefixTree<V> {
    /// For each node, the symbol that leads to it.
    symbols: Vec<u32>,
    /// For each node and one more.
    first_children: Vec<Node>,
    values: Vec<V>,
}

/// What a node's value is computed from. The ranges are positions among the keys.
pub(super) struct KeyPrefix<'a, V> {
    pub(super) symbols: &'a [u32],
    pub(super) parent: Option<&'a V>,
    /// The keys that start with the prefix.
    pub(super) below: Range<usize>,
    /// The keys that equal it.
    pub(super) equal: Range<usize>,
}

impl<V> PrefixTree<V> {
    /// `keys` must be sorted, and may repeat.
    pub(super) fn new(keys: &[&[u32]], mut value: impl FnMut(KeyPrefix<'_, V>) -> V) -> Self {
        let mut tree = Self { symbols: vec![0], first_children: Vec::new(), values: Vec::new() };
        let mut queue = std::collections::VecDeque::from([(0, 0..keys.len(), None)]);
        while let Some((depth, below, parent)) = queue.pop_front() {
            let node = tree.values.len();
            check_interrupt_at(node);
            let mut next =
                below.start + keys[below.clone()].partition_point(|key| key.len() == depth);
            tree.values.push(value(KeyPrefix {
                symbols: keys.get(below.start).map_or(&[], |key| &key[..depth]),
                parent: parent.map(|parent: usize| &tree.values[parent]),
                equal: below.start..next,
                below: below.clone(),
            }));
            tree.first_children.push(tree.symbols.len() as Node);
            for child in keys[next..below.end].chunk_by(|a, b| a[depth] == b[depth]) {
                tree.symbols.push(child[0][depth]);
                queue.push_back((depth + 1, next..next + child.len(), Some(node)));
                next += child.len();
            }
        }
        tree.first_children.push(tree.symbols.len() as Node);
        tree
    }

    #[inline]
    pub(super) fn child(&self, node: Node, symbol: u32) -> Node {
        let Some(&[first, end, ..]) = self.first_children.get(node as usize..) else {
            return OUTSIDE;
        };
        let found = self.symbols[first as usize..end as usize].binary_search(&symbol);
        found.map_or(OUTSIDE, |position| first + position as Node)
    }

    /// Each node but the root, in order, as its parent and the symbol that leads from there to it.
    pub(super) fn edges(&self) -> impl Iterator<Item = (Node, u32)> {
        let children = |(parent, ends): (Node, &[Node])| {
            self.symbols[ends[0] as usize..ends[1] as usize]
                .iter()
                .map(move |&symbol| (parent, symbol))
        };
        (0..).zip(self.first_children.windows(2)).flat_map(children)
    }

    pub(super) fn find(&self, key: &[u32]) -> Node {
        key.iter().fold(ROOT, |node, &symbol| self.child(node, symbol))
    }

    /// `None` for [`OUTSIDE`].
    #[inline]
    pub(super) fn get(&self, node: Node) -> Option<&V> {
        self.values.get(node as usize)
    }
}

impl<V> Index<Node> for PrefixTree<V> {
    type Output = V;

    #[inline]
    fn index(&self, node: Node) -> &V {
        &self.values[node as usize]
    }
}
