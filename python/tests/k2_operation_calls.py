"""Calls of graph operations and of ragged tensors, made to both k2 and ctcgraph.k2.

Run with real k2, this prints fixtures/k2/operations.json.
"""

import torch

from k2_calls import (
    PHONES,
    all_paths,
    content,
    decode,
    noise,
    print_records,
    ragged_graph,
    random_graph,
    segments,
)

TEXTS = [[12, 9], [10, 4, 7], [13], []]
GRAMMAR = """
0 1 12 12 0.5
0 2 4 4 1.25
0 3 16 0 2
1 3 9 9 0.25
1 3 7 7 1
1 3 16 0 0.5
2 3 11 11 1.5
2 3 16 0 0.75
3 1 12 12 1
3 2 4 4 1.5
3 3 10 10 2.5
3 3 11 11 2.25
3 3 13 13 2
3 3 15 15 3
3 3 8 8 3.5
3 3 5 5 2.75
3 3 6 6 1.75
3 1.5
"""


def graphs(k2, first=0, count=6):
    return [random_graph(k2, seed) for seed in range(first, first + count)]


def acceptor(k2, seed):
    fsa = random_graph(k2, seed)
    del fsa.aux_labels
    return k2.arc_sort(fsa)


def best_of_each_string(k2, fsa):
    """For each string of labels, the scores of its best path."""
    plain = k2.Fsa(fsa.arcs.values().clone())
    plain.lm_scores = fsa.lm_scores
    best = {}
    for path in all_paths(plain, "labels"):
        labels, score, lm_score = path.split(" ")
        best[labels] = max(best.get(labels, [-1.0]), [float(score), float(lm_score)])
    return best


def call_linear_graphs(k2):
    paths = k2.linear_fst([[0, 2, 0, 0, 3], [0], [4]], [[5, 0, 6, 7, 0], [8], [9]])
    paths.scores = torch.arange(paths.num_arcs) / 2
    looped = k2.linear_fsa_with_self_loops, k2.linear_fst_with_self_loops
    results = [k2.linear_fst([1, 2], [3, 0]), paths, k2.linear_fsa(k2.RaggedTensor([[3], []]))]
    return [content(fsa) for fsa in (*results, *(f(x) for f in looped for x in (paths, paths[0])))]


def call_batches(k2):
    batch = k2.Fsa.from_fsas(graphs(k2, count=3))
    other = k2.create_fsa_vec([random_graph(k2, 9)])
    del other.lm_scores
    picked = k2.index_fsa(batch, segments(2, 0, 2))
    selected = k2.index_select(batch.scores.contiguous(), segments(1, -1, 0), default_value=7)
    arcs, start = batch.arcs.index(0, 1)
    sizes = [batch.arcs.num_elements(), batch.arcs.dim0(), batch.arcs.tot_size(1), start]
    rest = selected.tolist(), arcs.values().tolist(), sizes, batch.arcs.row_ids(2).tolist()
    return [content(picked), content(k2.cat([batch, other])), *rest]


def call_self_loops(k2):
    batch = k2.create_fsa_vec([ragged_graph(k2), ragged_graph(k2)])
    batch.phones, batch.phones_filler = batch.labels + 10, -7
    looped, arc_map = k2.add_epsilon_self_loops(batch, ret_arc_map=True)
    return [content(looped), arc_map.tolist(), content(k2.remove_epsilon_self_loops(looped))]


def call_union_and_closure(k2):
    united = k2.union(k2.create_fsa_vec(graphs(k2, count=3)))
    return [content(united), *(content(k2.closure(fsa)) for fsa in graphs(k2, count=3))]


def call_expansion(k2):
    fsa = ragged_graph(k2)
    fsa.phones = k2.RaggedTensor([[], [1, 2], [3], [], [4, 5, 6], [], []])
    results = k2.expand_ragged_attributes(fsa, True), k2.invert(ragged_graph(k2), True)
    return [[content(result), arc_map.tolist()] for result, arc_map in results]


def call_top_sort(k2):
    fsa = k2.Fsa.from_str("0 2 1 1\n0 1 4 2\n1 4 -1 3\n2 3 2 4\n2 1 5 5\n3 1 3 6\n4")
    fsa.lm_scores = fsa.scores * 2
    return content(k2.top_sort(fsa))


def call_intersect(k2):
    results = []
    for seed in range(10):
        left, right = k2.arc_sort(random_graph(k2, seed)), acceptor(k2, 50 + seed)
        for special in (True, False):
            both, left_map, right_map = k2.intersect(left, right, special, ret_arc_maps=True)
            sides = (left, left_map), (right, right_map)
            rebuilt = sum(k2.index_select(fsa.scores.contiguous(), arcs) for fsa, arcs in sides)
            paths = all_paths(both, "labels", "aux_labels")
            results.append([sorted(set(paths)) if special else paths, rebuilt.equal(both.scores)])
    return results


def call_intersect_device(k2):
    lefts = k2.arc_sort(k2.create_fsa_vec(graphs(k2, count=3)))
    rights = k2.create_fsa_vec([acceptor(k2, seed) for seed in (2, 0, 1, 2, 7)])
    both = k2.intersect_device(lefts, rights, segments(2, 0, 1, 1, 0), sorted_match_a=True)
    both = k2.top_sort(k2.connect(both))
    return [all_paths(both[index], "labels", "aux_labels") for index in range(5)]


def call_remove_epsilon(k2):
    results = []
    for fsa in graphs(k2, count=10):
        removed = k2.remove_epsilon(fsa)
        looped = k2.remove_epsilon_and_add_self_loops(fsa)
        types = [type(each.aux_labels).__name__ for each in (removed, looped)]
        results.append([best_of_each_string(k2, removed), bool((removed.labels == 0).any()), types])
    line = k2.remove_epsilon(k2.linear_fst([0, 2, 0, 0, 3, 0], [5, 0, 6, 7, 0, 8]))
    return [results, k2.connect(line).aux_labels.values.tolist()]


def call_determinize(k2):
    kinds, results = k2.DeterminizeWeightPushingType, []
    for seed in range(10):
        fsa = k2.connect(random_graph(k2, seed))
        # No two paths tie.
        fsa.scores = fsa.scores + torch.arange(fsa.num_arcs).square() / 512
        for kind in (kinds.kNoWeightPushing, kinds.kTropicalWeightPushing, kinds.kLogWeightPushing):
            result = k2.determinize(fsa, kind)
            outputs = result.aux_labels.tolist()
            arcs = zip(
                result.labels.tolist(), outputs, result.lm_scores.tolist(), result.scores.tolist()
            )
            results.append([result.shape[0], sorted(arcs)])
    return results


def call_distances(k2):
    results = []
    for log_semiring in (True, False):
        batch = k2.connect(k2.create_fsa_vec(graphs(k2)))
        batch.scores = (noise(0, batch.num_arcs) * 3).requires_grad_()
        for method in (
            "get_tot_scores",
            "get_forward_scores",
            "get_backward_scores",
            "get_arc_post",
        ):
            values = getattr(batch, method)(use_double_scores=True, log_semiring=log_semiring)
            weighted = (values * noise(1, len(values))).sum()
            (gradient,) = torch.autograd.grad(weighted, batch.scores)
            results.append([values.tolist(), gradient.tolist()])
    best = k2.shortest_path(batch, use_double_scores=True)
    return [results, best.labels.tolist(), best.lm_scores.tolist(), best.requires_grad]


def call_gradients_of_a_token_model(k2):
    """The calls of NeMo's LF-MMI loss, with a model whose scores are trained."""
    model = k2.Fsa.from_str("0 0 1 0\n0 1 2 0\n0 2 -1 0\n1 0 1 0\n1 1 3 0\n1 2 -1 0\n1 2 -1 0\n2")
    logits = noise(2, model.num_arcs).requires_grad_()
    model.set_scores_stochastic_(logits)
    looped = k2.arc_sort(k2.add_epsilon_self_loops(model))
    topology = k2.arc_sort(k2.ctc_topo(3).invert())
    graph = k2.arc_sort(k2.intersect(topology, looped, treat_epsilons_specially=False).invert_())
    targets = k2.linear_fsa([[1, 2], [2, 3, 3]])
    targets.aux_labels = targets.labels.clone()
    targets = k2.arc_sort(k2.add_epsilon_self_loops(targets))
    numerators = k2.compose(graph, targets, treat_epsilons_specially=False, inner_labels="phones")
    both = k2.cat([k2.arc_sort(numerators).clone(), k2.create_fsa_vec([graph])])
    both = k2.index_fsa(both, segments(0, 2, 1, 2))
    results = []
    for log_semiring in (True, False):
        log_probs = noise(3, 2, 7, 4).requires_grad_()
        dense = k2.DenseFsaVec(log_probs, segments([1, 0, 7], [0, 0, 6]))
        lattice = k2.intersect_dense(both, dense, 1000, a_to_b_map=segments(0, 0, 1, 1))
        totals = lattice.get_tot_scores(log_semiring=log_semiring, use_double_scores=False)
        loss = (totals[1::2] - totals[::2]).sum()
        gradients = torch.autograd.grad(loss, [logits, log_probs], retain_graph=True)
        results.append([totals.tolist(), *(each.tolist() for each in gradients)])
    return results


def call_decoding_graphs(k2):
    """The calls that icefall's and SpeechBrain's scripts make to compile LG and HLG."""
    lexicon = k2.arc_sort(k2.Fsa.from_dict(torch.load(PHONES / "L_disambig.pt")))
    grammar = k2.arc_sort(k2.Fsa.from_openfst(GRAMMAR, acceptor=False))
    kinds, results = k2.DeterminizeWeightPushingType, []
    for kind in (kinds.kNoWeightPushing, kinds.kLogWeightPushing):
        lg = k2.connect(k2.determinize(k2.connect(k2.compose(lexicon, grammar)), kind))
        lg.labels = lg.labels.masked_fill(lg.labels >= 18, 0)
        lg.aux_labels.values[lg.aux_labels.values >= 16] = 0
        lg = k2.connect(k2.remove_epsilon(lg))
        lg.aux_labels = lg.aux_labels.remove_values_eq(0)
        hlg = k2.compose(k2.ctc_topo(17), k2.arc_sort(lg), inner_labels="tokens")
        results.append(decode(k2, k2.Fsa.from_dict(k2.arc_sort(k2.connect(hlg)).as_dict())))
    return results


def call_training_graphs(k2):
    """The calls of icefall's and SpeechBrain's compilers for CTC on words, and of icefall's for MMI."""
    inverted = k2.arc_sort(k2.Fsa.from_dict(torch.load(PHONES / "L.pt")).invert())
    words = k2.add_epsilon_self_loops(k2.linear_fsa(TEXTS))
    spelled = k2.arc_sort(k2.intersect(inverted, words, treat_epsilons_specially=False).invert_())
    topology = k2.ctc_topo(17)
    topology._is_repeat_token_ = topology.labels != topology.aux_labels
    looped = k2.arc_sort(k2.remove_epsilon_and_add_self_loops(spelled))
    ctc = k2.compose(topology, looped, treat_epsilons_specially=False)

    model = k2.Fsa.from_openfst((PHONES / "P.fst.txt").read_text(), acceptor=False)
    del model.aux_labels, spelled.aux_labels
    model.labels = model.labels.masked_fill(model.labels >= 18, 0)
    model = k2.add_epsilon_self_loops(k2.arc_sort(k2.remove_epsilon(model)))
    topology = k2.arc_sort(k2.ctc_topo(17).invert_())
    competing = k2.arc_sort(k2.intersect(topology, model, treat_epsilons_specially=False).invert())
    looped = k2.arc_sort(k2.remove_epsilon_and_add_self_loops(spelled))
    numerators = k2.connect(k2.compose(competing, looped, treat_epsilons_specially=False))
    denominators = k2.index_fsa(k2.create_fsa_vec([competing]), segments(0, 0, 0, 0))

    rows = segments(*([row, 0, 16 - row] for row in range(4)))
    dense = k2.DenseFsaVec(noise(4, 4, 16, 18), rows)
    losses = [
        k2.ctc_loss(fsa, dense, 1000, reduction="none") for fsa in (ctc, numerators, denominators)
    ]
    return [each.tolist() for each in (*losses, k2.ctc_loss(ctc, dense, 1000, 0.1, "none"))]


def call_attributes(k2):
    fsa = random_graph(k2, 1)
    fsa.aux_labels_sym = "words"
    copy = (
        fsa.clone().rename_tensor_attribute_("aux_labels", "words").convert_attr_to_ragged_("words")
    )
    copy.scores *= 2
    attributes = copy.named_tensor_attr(), copy.named_non_tensor_attr()
    names = [sorted(dict(each).keys() - {"labels_version"}) for each in attributes]
    tracked = fsa.requires_grad_(True)
    flags = tracked.requires_grad, tracked.detach().requires_grad, fsa.is_cpu(), fsa.is_cuda()
    return [content(fsa), content(copy), names, flags]


def call_ragged_shapes(k2):
    shape = k2.RaggedShape("[ [[x x] []] [] [[x] [x x x] [x]] ]")
    by_ids = k2.ragged.create_ragged_shape2(row_ids=segments(0, 0, 2), cached_tot_size=3)
    made = [by_ids, k2.ragged.create_ragged_shape2(segments(0, 2, 2), None, 2)]
    made += [k2.ragged.regular_ragged_shape(2, 3), k2.RaggedShape.regular_ragged_shape(0, 3)]
    indexed = [shape.index(0, segments(2, -1, 0)), shape.index(1, segments(1, 0, 3, 3))]
    indexed.append(shape.index(2, segments(0, 0, 5)))
    shapes = [shape, shape[2], shape.get_layer(1), *made, *(each for each, _ in indexed)]
    splits = [[s.row_splits(axis).tolist() for axis in range(1, s.num_axes)] for s in shapes]
    sizes = shape.tot_sizes(), shape.max_size(1), shape.max_size(2), shape.numel()
    return [splits, [positions.tolist() for _, positions in indexed], sizes]


def call_ragged_indexing(k2):
    lists = k2.RaggedTensor("[ [1 2] [] [3] [4 5 6] ]")
    nested = k2.ragged.create_ragged_tensor([[[1], [2, 3]], [[4, 5], [], [6]]])
    indexes, scores = k2.RaggedTensor([[3, 0], [], [2, 1]]), torch.tensor([0.5, 1, 2, 4])
    with_gaps = k2.RaggedTensor([[3, -1], []])
    results = [
        lists.index(indexes),
        lists.index(indexes).remove_axis(1),
        *lists.index(indexes=segments(3, -1, 0), axis=0, need_value_indexes=True),
        *nested.index(segments(1, 2, 4), axis=1, need_value_indexes=True),
        lists[segments(2, 0)],
        nested.arange(1, 1, 3),
        k2.ragged.index(scores, with_gaps, default_value=9),
        k2.ragged.index_and_sum(scores, indexes),
        k2.ragged.cat([lists, indexes], axis=0),
        k2.ragged.cat([lists, lists.clone(), lists], axis=1),
        k2.RaggedTensor.cat([nested, nested], axis=1),
        k2.RaggedTensor(torch.arange(12, dtype=torch.int32).view(2, 3, 2)),
        *(lists.pad(mode=mode, padding_value=-3) for mode in ("constant", "replicate")),
    ]
    return [
        [each.tolist() for each in results],
        lists.numel(),
        nested.tot_size(1),
        str(lists.dtype),
    ]


def call_ragged_reductions(k2):
    results = []
    for reduce in (
        lambda x: x.sum(2),
        lambda x: x.logsumexp().clamp(min=-99),
        lambda x: x.normalize(use_log=True).values,
    ):
        scores = k2.RaggedTensor([[[1.5, -2, 1.5], []], [[0.25]]]).requires_grad_(True)
        values = reduce(scores)
        (values * torch.arange(1, len(values) + 1)).sum().backward()
        results.append([values.tolist(), scores.grad.tolist()])
    scores, counts = k2.RaggedTensor(scores.tolist()), k2.RaggedTensor([[2, 7, 3], [], [-4]])
    plain = [
        scores.argmax(),
        scores.argmax(1),
        scores.max(0.5),
        scores.min(1),
        counts.max(),
        counts.min(),
    ]
    plain += [counts.sum(), counts.add(segments(1, 2, 3), -2), scores.normalize(use_log=False)]
    plain += [counts.sort_(descending=True, need_new2old_indexes=True), counts]
    return [results, [each.tolist() for each in plain]]


def call_ragged_unique(k2):
    """k2 gives the lists in the order of their hashes."""
    results = []
    for lists in ([[3, 1], [], [3, 1], [1]], [[[2], [2], [2, 2]], [], [[2], [5]]]):
        ragged = k2.RaggedTensor(lists)
        unique, repeats, new2old = ragged.unique(need_num_repeats=True, need_new2old_indexes=True)
        same = ragged.index(new2old, axis=ragged.num_axes - 2)[0] == unique
        rows = unique.tolist() if ragged.num_axes == 3 else [unique.tolist()]
        results.append([same, [sorted(zip(*pair)) for pair in zip(rows, repeats.tolist())]])
    return results


CALLS = {name[5:]: call for name, call in list(globals().items()) if name.startswith("call_")}

if __name__ == "__main__":
    print_records(CALLS)
