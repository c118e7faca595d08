"""Signals, threads and exceptions, in somebody else's process."""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import zipfile
from collections import UserDict, UserList

import numpy as np
import pytest
import torch

import ctcgraph
from ctcgraph import k2

# Each would take many minutes. It says when it starts, and how it ends.
ENDLESS = """
import ctcgraph, numpy
ctcgraph.set_num_threads({threads})
scores = numpy.broadcast_to(numpy.zeros(200, "f4"), (2, 1_000_000, 200))
chain, topo = ctcgraph.ctc_graphs([[1, 2] * 100_000]), ctcgraph.ctc_topo(200)
words = [" ".join(map(str, range(start, start + 1_000_000))) for start in (0, 1_000_000)]
def ring(n):
    states = numpy.arange(n)
    return ctcgraph.Fsa(numpy.zeros(n), states, (states + 1) % n, numpy.zeros(n, int))
rings = ring(30_011), ring(30_013)
for call in [
    lambda: ctcgraph.loss(chain, scores, gradient=False),
    lambda: ctcgraph.loss(topo, scores, gradient=False),
    lambda: ctcgraph.align(chain, scores),
    lambda: ctcgraph.align(topo, scores),
    lambda: ctcgraph.decode(ctcgraph.Decoder(topo), scores),
    lambda: ctcgraph.word_errors(words[:1], words[1:]),
    lambda: rings[0].compose(rings[1]),
]:
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        call()
        raise SystemExit("the call was not stopped")
    except KeyboardInterrupt:
        assert ctcgraph.loss(topo, scores[:, :3])[0].round(3).tolist() == [-15.895] * 2
"""


def run_python(code, **environment):
    unset = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env={**unset, **environment}, timeout=120, text=True)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_long_calls(threads):
    start = "import signal\nsignal.signal(signal.SIGALRM, signal.default_int_handler)\n"
    run_python(start + ENDLESS.format(threads=threads))


def test_only_a_handler_that_raises_stops_work_and_only_the_main_threads():
    graphs, scores = ctcgraph.ctc_graphs([[1, 2] * 200]), np.zeros((4, 2000, 3), "f4")
    expected, found, calls = ctcgraph.align(graphs, scores)[0].score, [], []

    def handler(*_):
        calls.append(None)
        if len(calls) == 2:
            raise TimeoutError

    def align():
        found.append(ctcgraph.align(graphs, scores)[0].score)

    earlier, other = signal.signal(signal.SIGALRM, handler), threading.Thread(target=align)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        align()
        while not calls:
            time.sleep(0.01)
        other.start()
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            for _ in range(1000):
                ctcgraph.align(graphs, scores)
    finally:
        signal.signal(signal.SIGALRM, earlier)
    other.join()
    assert found == [expected] * 2


def interrupt_call(number):
    """A trace function that does at the start of that Python call what a signal handler may."""
    calls = itertools.count()

    def trace(*_):
        if next(calls) == number:
            trace.has_raised = True
            raise KeyboardInterrupt

    trace.has_raised = False
    return trace


def test_ctrl_c_is_not_lost_in_the_python_code_that_the_native_module_runs(fixtures):
    table, scores = fixtures / "speech/tokens.txt", np.zeros((1, 3, 32), "f4")
    tokenizer, graphs = ctcgraph.Tokenizer(table), ctcgraph.ctc_graphs([[1]])
    decoder = ctcgraph.LmDecoder(tokenizer, None)
    for call in (
        lambda: ctcgraph.align(graphs, scores),
        lambda: ctcgraph.Tokenizer(table),
        lambda: ctcgraph.SymbolTable(UserDict(a=0)),
        lambda: tokenizer.encode(UserList(["HE"])),
        lambda: ctcgraph.decode(decoder, scores, hotwords=UserDict(HE=1.0)),
    ):
        call()
        for number in itertools.count():
            trace, earlier, is_stopped = interrupt_call(number), sys.gettrace(), False
            try:
                sys.settrace(trace)
                call()
            except KeyboardInterrupt:
                is_stopped = True
            finally:
                sys.settrace(earlier)
            assert is_stopped == trace.has_raised
            if not is_stopped:
                break
        assert number > 2


COUNT_THREADS = """
import os, ctcgraph, numpy
{setup}
ctcgraph.loss(ctcgraph.ctc_graphs([[1]]), numpy.zeros((64, 5, 2)))
ctcgraph.Tokenizer(["<blk>", "a"]).encode(["a a a"] * 100_000)
names = [open(f"/proc/self/task/{{task}}/comm").read() for task in os.listdir("/proc/self/task")]
print(ctcgraph.get_num_threads(), sum(name.startswith("ctcgraph") for name in names))
"""


@pytest.mark.parametrize(
    ("setup", "environment", "expected"),
    [
        ("", {"OMP_NUM_THREADS": "1"}, "1 0"),
        ("", {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "3"}, "3 3"),
        ("ctcgraph.set_num_threads(3)", {"OMP_NUM_THREADS": "1"}, "3 3"),
        ("ctcgraph.set_num_threads(1)", {}, "1 0"),
        ("import torch; torch.set_num_threads(1)", {}, "1 0"),
    ],
)
def test_the_limits_on_threads(setup, environment, expected):
    assert run_python(COUNT_THREADS.format(setup=setup), **environment).strip() == expected


def test_a_data_loaders_worker_has_one_thread():
    printed = run_python("""
import ctcgraph, torch
ctcgraph.set_num_threads(3)
print(*torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: ctcgraph.get_num_threads()))
""")
    assert printed == "1\n"


def test_work_runs_on_the_caller_if_threads_cannot_start(fixtures):
    printed = run_python(
        f"""
import os, resource, ctcgraph, numpy
os.chdir({str(fixtures)!r})
ctcgraph.set_num_threads(64)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (30 << 20),) * 2)
print(len(ctcgraph.loss(ctcgraph.ctc_graphs([[1]]), numpy.zeros((64, 5, 2)))[0]))
tokenizer = ctcgraph.Tokenizer("speech/tokens.txt")
corpus = ctcgraph.Corpus("librivox/chunk_dots.scp", "librivox/text", tokenizer)
print(sum(len(batch.keys) for batch in corpus))
""",
        MALLOC_ARENA_MAX="1",
    )
    assert printed == "64\n5\n"


def test_a_negated_view_is_read_as_its_values():
    scores = torch.randn(1, 3, 2, generator=torch.Generator().manual_seed(0))
    view, graphs = torch.complex(scores, -scores).conj().imag, ctcgraph.ctc_graphs([[1]])
    assert view.is_neg() and ctcgraph.loss(graphs, view)[0] == ctcgraph.loss(graphs, scores)[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: ctcgraph.ctc_graphs([[1]], blank=-1),
        lambda: ctcgraph.ctc_topo(2**70),
        lambda: ctcgraph.decode_greedy(np.zeros((1, 2)), blank=-1),
        lambda: ctcgraph.decode(ctcgraph.Decoder(ctcgraph.ctc_topo(2)), [[0.0] * 2], max_active=-1),
        lambda: ctcgraph.SymbolTable({"a": -1}),
        lambda: ctcgraph.Tokenizer(["a"], blank_id=-1),
        lambda: ctcgraph.corpus.splice(np.zeros((1, 1)), context=-1),
        lambda: ctcgraph.set_num_threads(0),
    ],
)
def test_an_integer_out_of_range_is_a_value_error(call):
    with pytest.raises(ValueError):
        call()


def test_a_missing_file_is_a_missing_file_error_wherever_it_is_named(tmp_path):
    (tmp_path / "scp").write_text("a=nowhere.htk\n")
    for call in (lambda: ctcgraph.corpus.Features(tmp_path / "scp")["a"], lambda: k2.load("x.pt")):
        with pytest.raises(ctcgraph.MissingFileError) as caught:
            call()
        assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


def test_no_count_in_a_k2_graph_sizes_a_buffer(tmp_path):
    huge, as_ints = 2_000_000_000, lambda values: torch.tensor(values, dtype=torch.int32)
    for make in (
        lambda: k2.Fsa.from_str(f"0 {huge} -1 0\n{huge}"),
        lambda: k2.Fsa.from_openfst(f"0 {huge} 1 0\n{huge}"),
        lambda: k2.Fsa(as_ints([[0, huge, -1, 0]])),
        lambda: k2.Fsa.from_dict({"arcs": as_ints([1, 0, 0, huge, 0, 0])}),
    ):
        with pytest.raises(ValueError, match="the limit is two states for each"):
            make()
    torch.save({"arcs": as_ints([[0, 1, -1, 0]]).expand(huge, 4)}, tmp_path / "expanded.pt")
    with zipfile.ZipFile(tmp_path / "memo.pt", "w") as archive:
        archive.writestr("a/data.pkl", b"\x80\x02}r" + huge.to_bytes(4, "little") + b".")
    for name, cause in (("expanded.pt", "has only 4 values"), ("memo.pt", "LONG_BINPUT")):
        with pytest.raises(ctcgraph.FormatError, match=cause):
            k2.load(tmp_path / name)
