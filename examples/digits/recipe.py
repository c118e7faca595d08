"""Trains a recogniser of spoken digits on synthetic speech, then decodes and aligns other voices.

    python examples/digits/recipe.py FOLDER
    torchrun --standalone --nproc-per-node 2 examples/digits/recipe.py FOLDER

It needs PyTorch and the program espeak-ng. docs/tutorial.md walks through it.
"""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import speech
import torch
from network import SUBSAMPLING, Network
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import ctcgraph
import ctcgraph.torch as ct

LEXICON = Path(__file__).with_name("lexicon.txt")
MAX_ERROR_RATE = 0.05


def run(*arguments: object) -> None:
    """Shows a `ctcgraph` command and runs it."""
    words = ["ctcgraph", *map(str, arguments)]
    print("$", shlex.join(words), flush=True)
    subprocess.run([sys.executable, "-m", *words], check=True)


def is_first_rank() -> bool:
    return not distributed.is_initialized() or distributed.get_rank() == 0


def prepare(folder: Path, training_size: int, test_size: int) -> None:
    print(f"Synthesising {training_size} + {test_size} utterances", flush=True)
    speech.write_corpus(folder, "train", speech.TRAINING_VOICES, training_size)
    speech.write_corpus(folder, "test", speech.TEST_VOICES, test_size)
    lang = folder / "lang"
    run("lang", "phone", "--lexicon", LEXICON, "--silence", "none", "-o", lang)
    for name in ("train", "test"):
        mlf, scp = folder / f"{name}.mlf", folder / f"{name}.scp"
        run("check", "--lang", lang, mlf, "--scp", scp, "--subsampling", SUBSAMPLING)


def train(corpus: ctcgraph.Corpus, network: Network, epochs: int) -> None:
    model = DistributedDataParallel(network) if distributed.is_initialized() else network
    dataset = ct.CorpusDataset(corpus)
    optimizer = torch.optim.AdamW(model.parameters())
    steps = sum(map(dataset.corpus.num_batches, range(epochs)))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for epoch in range(epochs):
        dataset.set_epoch(epoch)
        seen: list[tuple[str, float]] = []
        for batch in dataset:
            logits = model(batch.features, batch.output_lengths)
            losses = ct.graph_loss(batch.graphs, logits, batch.output_lengths, logits=True)
            optimizer.zero_grad()
            losses.mean().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
            schedule.step()
            seen += zip(batch.keys, losses.tolist())
        report(epoch, seen, corpus)


def report(epoch: int, seen: list[tuple[str, float]], corpus: ctcgraph.Corpus) -> None:
    """Prints the mean loss of all ranks, and confirms that they shared the corpus exactly."""
    shares = [seen]
    if distributed.is_initialized():
        shares *= distributed.get_world_size()
        distributed.all_gather_object(shares, seen)
    keys, losses = zip(*(pair for share in shares for pair in share))
    if sorted(keys) != sorted(corpus.utterances):
        sys.exit("an utterance was missed, or seen twice")
    if is_first_rank():
        counts = " + ".join(str(len(share)) for share in shares)
        mean = sum(losses) / len(losses)
        print(f"Epoch {epoch + 1}: loss {mean:.3f} on {counts} utterances", flush=True)


@torch.no_grad()
def score(corpus: ctcgraph.Corpus, network: Network) -> Iterator[tuple[ct.Batch, torch.Tensor]]:
    """Each batch with its log-probabilities."""
    for batch in ct.CorpusDataset(corpus):
        yield batch, network(batch.features, batch.output_lengths).log_softmax(-1)


def plot(corpus: ctcgraph.Corpus, network: Network, tokens: ctcgraph.SymbolTable) -> str:
    """Aligns the longest utterance with its transcript, and draws that as SVG."""
    batch, log_probs = max(score(corpus, network), key=lambda pair: int(pair[0].lengths[0]))
    shift = speech.FRAME_SHIFT * SUBSAMPLING
    alignments = ct.align(batch.graphs, log_probs, batch.output_lengths, frame_shift=shift)
    return alignments[0].to_svg(log_probs[0], tokens)


def decode(
    corpus: ctcgraph.Corpus, network: Network, vocabulary: ctcgraph.Vocabulary
) -> dict[str, str]:
    """The text of each key. Without a language model, any word may follow any."""
    decoder, texts = ctcgraph.Decoder(ctcgraph.hlg(vocabulary)), {}
    for batch, log_probs in score(corpus, network):
        for key, hypothesis in zip(batch.keys, ct.decode(decoder, log_probs, batch.output_lengths)):
            texts[key] = hypothesis.text
    return texts


def evaluate(folder: Path, network: Network, vocabulary: ctcgraph.Vocabulary) -> None:
    scp, mlf = folder / "test.scp", folder / "test.mlf"
    corpus = ctcgraph.Corpus(scp, mlf, vocabulary, subsampling=SUBSAMPLING)
    picture = folder / "alignment.svg"
    picture.write_text(plot(corpus, network, vocabulary.tokens), encoding="utf-8")
    print(f"Plotted an alignment in {picture}")

    references = ctcgraph.corpus.read_transcripts(mlf)
    texts = decode(corpus, network, vocabulary)
    (folder / "decoded.txt").write_text("".join(f"{key} {texts[key]}\n" for key in references))
    errors = ctcgraph.word_errors(references, texts)
    print(errors)
    if errors.rate >= MAX_ERROR_RATE:
        sys.exit(f"the word error rate should be under {MAX_ERROR_RATE:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the corpus and the results go")
    parser.add_argument("--short", action="store_true", help="use less speech and fewer epochs")
    arguments = parser.parse_args()
    folder = arguments.folder
    training_size, test_size, epochs = (225, 45, 6) if arguments.short else (900, 300, 8)
    if not shutil.which("espeak-ng"):
        sys.exit("this recipe needs the program espeak-ng")

    if distributed.is_torchelastic_launched():
        distributed.init_process_group("gloo")
    is_first = is_first_rank()
    if is_first:
        prepare(folder, training_size, test_size)
    if distributed.is_initialized():
        distributed.barrier()

    vocabulary = ctcgraph.Vocabulary.read(folder / "lang")
    scp, mlf = folder / "train.scp", folder / "train.mlf"
    corpus = ctcgraph.Corpus(scp, mlf, vocabulary, subsampling=SUBSAMPLING, max_frames=1000)
    torch.manual_seed(0)
    # One thread suffices for so small a network, and leaves a core to the reader.
    torch.set_num_threads(1)
    network = Network(corpus.dim, vocabulary.tokens.num_classes)
    train(corpus, network, epochs)
    if distributed.is_initialized():
        distributed.destroy_process_group()

    if is_first:
        torch.save(network.state_dict(), folder / "network.pt")
        evaluate(folder, network, vocabulary)


if __name__ == "__main__":
    main()
