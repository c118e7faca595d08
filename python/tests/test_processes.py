"""Pickles, forks, data loaders and the command."""

import contextlib
import multiprocessing
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest

import ctcgraph

TEXTS = ["THE CAT", "READ A BOOK"] * 40


def describe(tokenizer, pieces, compiler, mmi, decoder, features):
    """Uses each object, with enough work for the threads."""
    scores = np.random.default_rng(0).normal(size=(len(TEXTS), 24, 18))
    graphs = compiler.compile(TEXTS)
    alignment = ctcgraph.align(graphs, scores, frame_shift=0.01)[1]
    return [
        tokenizer.encode(["he was"] * 20_000),
        pieces.encode(TEXTS, warn=False).unknowns,
        graphs,
        graphs[0],
        mmi.numerators(TEXTS),
        ctcgraph.loss(graphs, scores)[0].tolist(),
        ctcgraph.decode(decoder, scores[:4], logits=True),
        alignment.words,
        pickle.loads(pickle.dumps(alignment)).to_textgrid() == alignment.to_textgrid(),
        features["ss-0880"].tolist(),
    ]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_objects_work_in_a_child_after_the_parent_has_used_its_threads(method, fixtures, phones):
    objects = (
        ctcgraph.Tokenizer(fixtures / "speech/tokens.txt", case="upper", delimiter="|"),
        ctcgraph.Tokenizer(bpe=fixtures / "pieces/unigram.model", on_oov="skip"),
        ctcgraph.GraphCompiler(phones.vocabulary, "modified", case="upper"),
        phones.mmi,
        ctcgraph.Decoder(ctcgraph.hlg(phones.vocabulary)),
        ctcgraph.corpus.Features(fixtures / "librivox/chunk_dots.scp", context=1),
    )
    expected = describe(*objects)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(describe, objects).get(timeout=120) == expected
        with pytest.raises(ctcgraph.MissingFileError) as caught:
            pool.apply_async(ctcgraph.Tokenizer, ["nowhere"]).get(timeout=120)
    assert caught.value.path == "nowhere"


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_a_grandchild_has_threads_too():
    run_python("""
import os, signal, numpy, ctcgraph
for generation in range(3):
    signal.alarm(60)
    ctcgraph.loss(ctcgraph.ctc_graphs([[1]]), numpy.zeros((64, 50, 2)))
    if os.fork():
        raise SystemExit(os.wait()[1] != 0)
""")


def test_a_child_refuses_and_drops_its_parents_iterator(fixtures):
    run_python(f"""
import os, signal, ctcgraph, pytest
os.chdir({str(fixtures)!r})
tokenizer = ctcgraph.Tokenizer("speech/tokens.txt")
batches = iter(ctcgraph.Corpus("librivox/chunk_dots.scp", "librivox/text", tokenizer))
if os.fork():
    raise SystemExit(os.wait()[1] != 0)
signal.alarm(60)
pytest.raises(RuntimeError, next, batches)
del batches
""")


def test_importing_leaves_torch_alone():
    run_python("import sys, ctcgraph; assert 'torch' not in sys.modules")


def test_the_command(fixtures):
    command = [sys.executable, "-m", "ctcgraph", "ids", "--tokens", fixtures / "speech/tokens.txt"]
    assert subprocess.check_output([*command, "-"], input="a HE\n", text=True) == "a 11 5\n"
    assert subprocess.call(command) == 2


@pytest.mark.parametrize(
    ("starter", "sent", "status"), [([], "SIGTERM", 130), (["nohup"], "SIGHUP", 0)]
)
def test_the_command_ends_on_a_signal_unless_nohup_hides_it(fixtures, starter, sent, status):
    command = [sys.executable, "-m", "ctcgraph", "ids", "--tokens", fixtures / "speech/tokens.txt"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*starter, *command, "-"], **pipes) as child:
        # More than a pipe holds, so the command is under way.
        child.stdin.write(b"".join(b"u%d HE\n" % number for number in range(20_000)))
        child.stdin.flush()
        child.send_signal(signal.Signals[sent])
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(timeout=120 if status else 1)
    assert child.returncode == status


def test_a_child_can_be_terminated_after_a_command_has_run_in_its_parent():
    run_python("""
import multiprocessing, signal, time
from ctcgraph._native import run_command
assert run_command(["ctcgraph", "devices"]) == 0
child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[30])
child.start()
child.terminate()
child.join()
assert child.exitcode == -signal.SIGTERM
""")
