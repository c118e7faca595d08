"""The calls that lattice rescoring makes, to both k2 and ctcgraph.k2.

Run with real k2, this prints fixtures/k2/lattices.json.
"""

import torch

from k2_calls import PHONES, content, noise, print_records, random_graph, segments, words_of
from k2_operation_calls import GRAMMAR

SEGMENTS = [0, 0, 9], [1, 2, 6], [1, 0, 4]


def grammar(k2):
    fsa = k2.Fsa.from_openfst(GRAMMAR, acceptor=False)
    rows = fsa.arcs.values().clone()
    rows[rows[:, 2] == 16, 2] = 0
    return k2.Fsa(rows)


def decoding_graph(k2):
    """It has ragged words, `tokens` and `lm_scores`, and several arcs that end it at one state."""
    lexicon = k2.Fsa.from_dict(torch.load(PHONES / "L.pt"))
    words = k2.connect(k2.compose(k2.arc_sort(lexicon), k2.arc_sort(grammar(k2))))
    words = k2.arc_sort(k2.connect(k2.remove_epsilon(words)))
    topology = k2.ctc_topo(int(lexicon.labels.max()))
    graph = k2.arc_sort(k2.connect(k2.compose(topology, words, inner_labels="tokens")))
    graph = k2.create_fsa_vec([graph])
    graph.lm_scores = graph.scores.clone()
    return graph


def search(k2, output_beam=5.0, **names):
    graph = decoding_graph(k2)
    dense = k2.DenseFsaVec(noise(4, 2, 9, int(graph.labels.max()) + 1), segments(*SEGMENTS))
    return k2.intersect_dense_pruned(graph, dense, 1000, output_beam, 0, 10**6, **names)


def best(k2, lattice):
    paths = k2.one_best_decoding(lattice)
    return [k2.get_aux_labels(paths), paths.get_tot_scores(True, False).tolist()]


def arcs_of(lattice, *names):
    columns = [lattice.labels, *(getattr(lattice, name) for name in names), lattice.scores.detach()]
    return sorted(map(list, zip(*(column.tolist() for column in columns))))


def call_arcs_and_gradients(k2):
    log_probs = noise(1, 2, 9, 4).requires_grad_()
    graphs = k2.ctc_graph([[1, 2, 2], [3], [1, 2, 3, 1, 2], [2]])
    graphs.scores = torch.linspace(0, 1, graphs.num_arcs, requires_grad=True)
    dense = k2.DenseFsaVec(log_probs, segments(*SEGMENTS))
    names = {"frame_idx_name": "frame", "seqframe_idx_name": "seqframe"}
    lattice = k2.intersect_dense(graphs, dense, 3, a_to_b_map=segments(0, 1, 1, 2), **names)
    lattice.scores = lattice.scores + 0.1 * lattice.frame * (lattice.aux_labels > 0)
    totals = lattice.get_tot_scores(True, True)
    totals.sum().backward()
    gradients = log_probs.grad.tolist(), graphs.grad.tolist()
    return [arcs_of(lattice, "seqframe", "frame", "aux_labels"), totals.tolist(), *gradients]


def call_a_word_on_a_last_arc(k2):
    graph = k2.Fsa.from_str("0 0 1 0 0\n0 1 -1 0 -1\n0 1 -1 0 0\n0 1 -1 0 -9\n1", acceptor=False)
    graph.aux_labels = k2.RaggedTensor([[], [5], [6], [7]])
    lattice = k2.get_lattice(noise(0, 1, 2, 2), torch.tensor([2]), graph, output_beam=3)
    return lattice.aux_labels.tolist()


def call_scales(k2):
    lattice, results = search(k2), []
    acoustic = lattice.scores - lattice.lm_scores
    for scale in 0.5, 1, 2:
        lattice.scores = acoustic / scale + lattice.lm_scores
        results.append(best(k2, lattice))
    return results


def call_whole_lattice_rescoring(k2):
    lattice = search(k2)
    lattice.scores = lattice.scores - lattice.lm_scores
    del lattice.lm_scores
    model = k2.arc_sort(k2.add_epsilon_self_loops(k2.create_fsa_vec([grammar(k2)])))
    model.scores *= 0.5
    model.lm_scores = model.scores.clone()
    rescored = k2.intersect_device(model, k2.invert(lattice), segments(0, 0, 0), True)
    rescored = k2.invert(k2.top_sort(k2.connect(rescored)))
    return [best(k2, rescored), float(k2.shortest_path(rescored, True).lm_scores.sum())]


def call_nbest_rescoring(k2):
    """So many paths are drawn that every word sequence is among them."""
    lattice = search(k2, output_beam=2)
    scores = lattice.scores.clone()
    lattice.scores *= 0.1
    paths = k2.random_paths(lattice, num_paths=2000, use_double_scores=True)
    lattice.scores = scores
    words = lattice.aux_labels.index(paths).remove_axis(2).remove_values_leq(0).unique()[0]
    utterances = words.shape.row_ids(1)
    acceptors = k2.linear_fsa_with_self_loops(k2.linear_fsa(words.remove_axis(0)))
    both = k2.intersect_device(k2.arc_sort(k2.invert(lattice)), acceptors, utterances, True)
    found = k2.invert(k2.shortest_path(k2.top_sort(k2.connect(both)), True))
    shape = found.arcs.shape().remove_axis(1)
    acoustic = k2.RaggedTensor(shape, (found.scores - found.lm_scores).contiguous()).sum()
    tokens = k2.RaggedTensor(shape, found.tokens).remove_values_leq(0)
    columns = utterances.tolist(), words_of(k2, found), tokens.tolist(), acoustic.tolist()
    return sorted(map(list, zip(*columns)))


def sorted_graphs(k2):
    return k2.connect(k2.create_fsa_vec([random_graph(k2, seed) for seed in range(6)]))


def call_random_paths(k2):
    graphs = sorted_graphs(k2)
    graphs.scores = graphs.scores / 7
    return k2.random_paths(graphs, True, 7).tolist()


def call_prune_on_arc_post(k2):
    return content(k2.connect(k2.prune_on_arc_post(sorted_graphs(k2), 0.02, True)))


def call_levenshtein(k2):
    references = k2.levenshtein_graph([[1, 2, 4], [], [3]])
    hypotheses = k2.levenshtein_graph(k2.RaggedTensor([[1, 3, 4], [2, 4, 5], [7], []]))
    graph = content(references)
    found = k2.levenshtein_alignment(references, hypotheses, segments(0, 0, 1, 2), True)
    columns = found.labels, found.ref_labels, found.hyp_labels, found.get_tot_scores(False, False)
    return [graph, *(column.tolist() for column in columns)]


CALLS = {name[5:]: call for name, call in list(globals().items()) if name.startswith("call_")}

if __name__ == "__main__":
    print_records(CALLS)
