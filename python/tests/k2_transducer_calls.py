"""The calls of transducer training and decoding, made to both k2 and ctcgraph.k2.

Run with real k2, this prints fixtures/k2/transducer.json.
"""

import torch

from k2_calls import noise, print_records, words_of

SYMBOLS = torch.tensor([[1, 3, 3, 2], [2, 1, 0, 0]])
BOUNDARY = torch.tensor([[0, 0, 4, 6], [0, 0, 2, 4]])
TYPES = "regular", "modified", "constrained"


def inputs():
    return (2 * noise(1, 2, 5, 4)).requires_grad_(), (noise(2, 2, 6, 4) + 3).requires_grad_()


def lists(*tensors):
    return [tensor.detach().clamp(min=-1000).tolist() for tensor in tensors]


def with_gradients(losses, *leaves):
    return lists(losses, *torch.autograd.grad(losses[0] - 2 * losses[1], leaves))


def call_pruned_training_step(k2):
    results = []
    for rnnt_type, penalty in zip(TYPES, (0.1, 0, 0.2)):
        lm, am = inputs()
        options = {
            "boundary": BOUNDARY,
            "rnnt_type": rnnt_type,
            "delay_penalty": penalty,
            "reduction": "none",
        }
        simple, posteriors = k2.rnnt_loss_smoothed(
            lm, am, SYMBOLS, 0, 0.25, 0.1, return_grad=True, **options
        )
        ranges = k2.get_rnnt_prune_ranges(*posteriors, BOUNDARY, 3)
        logits = 3 * torch.tanh(sum(k2.do_rnnt_pruning(am, lm, ranges)) / 4)
        pruned = k2.rnnt_loss_pruned(logits, SYMBOLS, ranges, 0, **options)
        results.append(
            [*lists(simple, *posteriors, ranges), *with_gradients(simple + pruned, lm, am)]
        )
    return results


def call_simple_and_full_losses(k2):
    lm, am = inputs()
    results = [
        k2.rnnt_loss_simple(lm, am, SYMBOLS, 3).item(),
        k2.rnnt_loss_smoothed(lm, am, SYMBOLS, 3, reduction="sum").item(),
    ]
    for rnnt_type in TYPES:
        logits = am[:, :, None] * lm[:, None] / 8
        losses = k2.rnnt_loss(logits, SYMBOLS, 0, BOUNDARY, rnnt_type, 0.05, "none")
        results.append(with_gradients(losses, lm, am))
    return results


def call_logprobs(k2):
    lm, am = inputs()
    logits, ranges = (
        am[:, :, None] + lm[:, None],
        torch.tensor([0, 0, 1, 2, 2, 3])[:, None] + torch.arange(2),
    )
    return [
        lists(*k2.get_rnnt_logprobs(lm, am, SYMBOLS, 0, "regular", BOUNDARY)),
        lists(*k2.get_rnnt_logprobs_smoothed(lm, am, SYMBOLS, 0, 0.2, 0, None, "constrained")),
        lists(*k2.get_rnnt_logprobs_joint(logits, SYMBOLS, 0, "regular", BOUNDARY)),
        lists(
            *k2.get_rnnt_logprobs_pruned(
                logits[:, :, :2], SYMBOLS, ranges.repeat(2, 1, 1), 0, BOUNDARY
            )
        ),
    ]


def call_recursion_from_an_inner_corner(k2):
    boundary, results = torch.tensor([[1, 2, 3, 5], [0, 1, 2, 4]]), []
    for columns in 5, 6:
        px, py = noise(3, 2, 3, columns) + 2, noise(4, 2, 4, 5)
        totals, posteriors = k2.mutual_information_recursion(px, py, boundary, return_grad=True)
        results.append(lists(totals, *posteriors))
    return results


def call_swoosh(k2):
    x = torch.linspace(-9, 12, 8)
    pairs = *k2.swoosh_l_forward_and_deriv(x), *k2.swoosh_r_forward_and_deriv(x)
    return lists(
        k2.swoosh_l(x), k2.swoosh_r(x), k2.swoosh_l_forward(x), k2.swoosh_r_forward(x), *pairs
    )


def fast_beam_search(k2, graphs, lengths, limits, allow_partial):
    """A made-up joiner, whose scores depend on the frame and on both tokens of context. It is fed in
    two chunks, as in streaming."""
    table, streams, seen = noise(5, 8, 4, 4, 4) / 2, list(map(k2.RnntDecodingStream, graphs)), []
    for chunk in range(3), range(3, 8):
        batch = k2.RnntDecodingStreams(streams, k2.RnntDecodingConfig(4, 2, *limits))
        for frame in chunk:
            shape, contexts = batch.get_contexts()
            seen.append([shape.row_splits(1).tolist(), contexts.tolist()])
            frames = (frame + shape.row_ids(1).long()) % 8
            batch.advance(table[frames, contexts[:, 0].long(), contexts[:, 1].long()])
        batch.terminate_and_flush_to_streams()
    lattice = k2.connect(batch.format_output(lengths, allow_partial))
    totals = [lattice.get_tot_scores(True, log) for log in (False, True)]
    best = k2.shortest_path(lattice, True)
    # In k2 1.23.4, but no longer in its source, the arc that ends a partial path keeps its word.
    best.aux_labels = best.aux_labels.masked_fill(best.labels == -1, -1)
    return [seen, lattice.num_arcs, words_of(k2, best), lists(*totals)]


def call_fast_beam_search(k2):
    text = "0 0 1 7 -0.5\n0 1 2 0 -0.25\n0 3 -1 -1 -1.1\n1 2 3 8 0\n1 0 0 9 -2\n2 0 1 0 -0.3\n3"
    graphs = [k2.trivial_graph(3), k2.Fsa.from_str(text, acceptor=False)]
    searches = ((20, 64, 16), False), ((3, 6, 3), True), ((9, 2, 4), True)
    return [fast_beam_search(k2, graphs, [8, 6], *search) for search in searches]


CALLS = {name[5:]: call for name, call in list(globals().items()) if name.startswith("call_")}

if __name__ == "__main__":
    print_records(CALLS)
