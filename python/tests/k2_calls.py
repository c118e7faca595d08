"""Calls that are made to both k2 and ctcgraph.k2. Each takes the module and gives plain data.

Run with real k2, this prints fixtures/k2/calls.json.
"""

import json
import random
from pathlib import Path

import torch

PHONES = Path(__file__).parents[2] / "fixtures/k2/lang_phone"
TEXT = """
0 3 -1 -1 0.25
0 2 2 0 1e-7
0 1 2 5 -1.5
0 1 0 4 0.123456789
1 2 1 3 2
2 3 -1 -1 -0.5
2 3 -1 -1 -1
3
"""


def noise(seed, *shape):
    rng = random.Random(seed)
    values = [6 * rng.random() for _ in range(torch.Size(shape).numel())]
    return torch.tensor(values).reshape(shape).log_softmax(-1)


def segments(*rows):
    return torch.tensor(rows, dtype=torch.int32)


def random_graph(k2, seed, states=5):
    """Arcs only lead forward, both sides have ε, and some states lie on no path."""
    rng, lines = random.Random(seed), []

    def pick(start, end):
        return start + int(rng.random() * (end - start))

    for state in range(states):
        for _ in range(pick(0 if state else 2, 4) if state + 1 < states else 0):
            lines.append(
                f"{state} {pick(state + 1, states)} {pick(0, 3)} {pick(0, 3)} {pick(0, 9)}"
            )
        if state + 1 == states or pick(0, 3) == 0:
            lines.append(f"{state} {states} -1 -1 {pick(0, 9)}")
    fsa = k2.Fsa.from_str("\n".join([*lines, str(states)]), acceptor=False)
    fsa.lm_scores = fsa.scores / 4
    return fsa


def ragged_graph(k2):
    fsa = k2.Fsa.from_str(TEXT, acceptor=False)
    fsa.aux_labels = k2.RaggedTensor([[8, -1], [], [5, 6, 7], [4], [2, 3], [-1], [-1]])
    fsa.lm_scores = fsa.scores * 2
    return fsa


def content(fsa):
    stored = fsa.as_dict()
    return {name: value.tolist() for name, value in stored.items() if hasattr(value, "tolist")}


def all_paths(fsa, *names):
    """Each path's labels and scores, whatever the numbers of the states."""
    arcs = fsa.arcs.values().tolist()

    def walk(state):
        for at, (source, destination, label, _) in enumerate(arcs):
            if source == state:
                yield from [[at]] if label == -1 else ([at, *rest] for rest in walk(destination))

    def describe(path):
        labels = ["".join(str(n) for n in getattr(fsa, x)[path].tolist() if n > 0) for x in names]
        return " ".join([*labels, *(f"{x[path].sum():g}" for x in (fsa.scores, fsa.lm_scores))])

    return sorted(map(describe, walk(0)))


def words_of(k2, paths):
    shape, labels = paths.arcs.shape().remove_axis(1), paths.aux_labels
    if isinstance(labels, k2.RaggedTensor):
        shape, labels = shape.compose(labels.shape).remove_axis(1), labels.values
    return k2.RaggedTensor(shape, labels).remove_values_leq(0).tolist()


def describe_paths(k2, lattice):
    paths = k2.shortest_path(lattice, use_double_scores=True)
    shape = paths.arcs.shape().remove_axis(1)
    return {
        "words": words_of(k2, paths),
        "labels": k2.RaggedTensor(shape, paths.labels.contiguous()).tolist(),
        "scores": paths.get_tot_scores(use_double_scores=True, log_semiring=False).tolist(),
        "lm_score": float(paths.lm_scores.sum()) if hasattr(paths, "lm_scores") else None,
    }


def call_texts(k2):
    fsa = k2.Fsa.from_str(TEXT, acceptor=False)
    named = k2.Fsa.from_str("0 1 3 4 5 0.5\n1 2 -1 -1 0 0\n2", aux_label_names=["b", "a"])
    openfst = k2.Fsa.from_openfst("1 0 1 1 0.5\n0 2 0 3 2\n0 0.25\n2 1\n", acceptor=False)
    acceptor = k2.Fsa.from_openfst("0 1 7 0.5\n1 2\n")
    graphs = fsa, named, openfst, acceptor, ragged_graph(k2), k2.linear_fsa([3, 0, 1])
    return [k2.to_str(fsa, openfst=True), *map(k2.to_str, graphs)]


def call_batches(k2):
    batch = k2.create_fsa_vec([ragged_graph(k2), ragged_graph(k2)])
    linear = k2.linear_fsa([[1, 2], []])
    shapes = [fsa.shape for fsa in (batch, batch[1], linear, linear[1], k2.ctc_topo(4))]
    return [content(batch), content(batch[1]), content(linear), shapes]


def call_arc_sort(k2):
    graphs = ragged_graph(k2), k2.ctc_graph([[2, 1], [3]]), k2.ctc_topo(2, modified=True)
    return [content(k2.arc_sort(fsa)) for fsa in graphs]


def call_invert(k2):
    batch = k2.create_fsa_vec([ragged_graph(k2), ragged_graph(k2)])
    return [content(k2.invert(fsa)) for fsa in (random_graph(k2, 0), ragged_graph(k2), batch)]


def call_connect(k2):
    return content(k2.connect(k2.create_fsa_vec([random_graph(k2, seed) for seed in range(6)])))


def call_compose(k2):
    results = []
    for seed in range(12):
        left, right = random_graph(k2, seed), k2.arc_sort(random_graph(k2, 100 + seed))
        for special in (True, False):
            composed = k2.compose(left, right, special, inner_labels="inner")
            paths = all_paths(composed, "labels", "aux_labels", "inner")
            # k2 repeats a path for each order in which the two sides can take their ε arcs.
            results.append(sorted(set(paths)) if special else paths)
    return results


def call_compose_with_topologies(k2):
    dense = k2.DenseFsaVec(noise(1, 3, 9, 6), segments([0, 0, 9], [1, 0, 7], [2, 0, 2]))
    targets = k2.arc_sort(k2.linear_fsa([[5, 2, 2], [3], []]))
    graphs = [k2.compose(k2.ctc_topo(5, modified), targets) for modified in (False, True)]
    return [k2.ctc_loss(fsa, dense, 1000, reduction="none").tolist() for fsa in graphs]


def call_losses(k2):
    results, targets = [], [[1, 2, 2], [3, 1], [2]]
    for rows in ([[2, 0, 10], [0, 0, 7], [1, 0, 4]], [[1, 2, 8], [0, 0, 5], [0, 5, 3]]):
        for penalty in (0.0, 0.3):
            log_probs = noise(2, 3, 9, 4).requires_grad_()
            dense = k2.DenseFsaVec(log_probs, segments(*rows), allow_truncate=1)
            criterion = k2.CtcLoss(1000, "mean")
            loss = criterion(k2.ctc_graph(targets), dense, penalty, torch.tensor([3, 2, 1]))
            loss.backward()
            results.append([loss.item(), log_probs.grad[:, :, 2].tolist()])
    return results


def call_total_scores(k2):
    loop = "0 0 0 0\n0 0 1 -1\n0 1 2 0.5\n0 2 -1 -2\n1 0 3 0\n1 2 -1 -1\n1 2 -1 -0.5\n2"
    graphs, results = k2.create_fsa_vec([k2.arc_sort(k2.Fsa.from_str(loop))] * 3), []
    for log_semiring in (True, False):
        log_probs = noise(3, 2, 6, 4).requires_grad_()
        dense = k2.DenseFsaVec(log_probs, segments([1, 0, 6], [0, 0, 4]))
        lattice = k2.intersect_dense(graphs, dense, 1000, a_to_b_map=segments(0, 0, 1))
        totals = lattice.get_tot_scores(use_double_scores=True, log_semiring=log_semiring)
        totals.sum().backward()
        results.append([totals.tolist(), log_probs.grad[:, :, 2].tolist()])
    return results


def call_forced_alignment(k2):
    dense = k2.DenseFsaVec(noise(4, 3, 8, 4), segments([1, 0, 8], [2, 0, 5], [0, 0, 2]))
    lattice = k2.intersect_dense(k2.ctc_graph([[1, 1, 3], [2], [3, 3]]), dense, 1000)
    return describe_paths(k2, lattice)


def decode(k2, graph):
    rows = segments([1, 0, 12], [2, 0, 32], [0, 3, 20], [0, 0, 1])
    dense = k2.DenseFsaVec(noise(5, 3, 30, 18), rows, allow_truncate=3)
    return describe_paths(k2, k2.intersect_dense_pruned(graph, dense, 20, 7, 30, 10_000))


def call_decode_with_hlg(k2):
    hlg = k2.Fsa.from_dict(torch.load(PHONES / "HLG.pt", weights_only=False))
    hlg.lm_scores = hlg.scores.clone()
    plain = decode(k2, hlg)
    hlg.scores *= 3
    return [plain, decode(k2, hlg)]


def call_decode_with_topology(k2):
    return [decode(k2, k2.ctc_topo(max_token)) for max_token in (17, 2)]


def call_symbol_table(k2):
    table = k2.SymbolTable.from_str("b 7\n\na\t2\n")
    added = [table.add("c"), table.add("a"), table.add("d", 4)]
    found = [table["b"], table[2], "a" in table, 3 in table, len(table), table.eps]
    return [added, found, table.ids, table.symbols, table.to_str()]


def call_ragged(k2):
    ragged = k2.RaggedTensor([[[1, 0], []], [], [[-1], [4, 5, 0]]])
    flat = [ragged.shape.remove_axis(axis) for axis in (0, 1)]
    lists = [k2.RaggedTensor(shape, ragged.values) for shape in flat]
    kept = ragged.remove_values_leq(0), ragged.remove_values_eq(0), ragged[2], ragged[2][1]
    return [ragged.num_axes, ragged.dim0, *(item.tolist() for item in (*lists, *kept))]


CALLS = {name[5:]: call for name, call in list(globals().items()) if name.startswith("call_")}


def record(call, k2):
    """The result as JSON would give it back."""
    return json.loads(json.dumps(call(k2)), parse_float=lambda text: round(float(text), 5))


def print_records(calls):
    import k2

    # Without this, k2 1.23.4 refuses its own graph once labels have been assigned.
    k2.Fsa.labels_version = property(lambda fsa: fsa.labels._version)
    lines = [f'"{name}": {json.dumps(record(call, k2))}' for name, call in calls.items()]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    print_records(CALLS)
