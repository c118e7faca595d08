"""ARPA to HLG beside Kaldi's way, and the search beside kaldi-decoder."""

from __future__ import annotations

import argparse
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import kaldi_decoder
import kaldifst
import numpy as np

import ctcgraph
from decoding_data import spoken_pieces, write_character_model, write_trigram_model
from harness import duration, header, median_seconds, row, timer, versus

PARTS = ["kaldi", "growth", "characters"]
ACTIVE = {"min_active": 30, "max_active": 10_000}
# The synthetic scores of pieces are flatter, so a beam holds more.
BEAMS = {"letters": [20, 30], "bpe": [15, 20]}
WIDE_BEAM = 80

# Runs the peer, which prints its own figures, and then saves what it built.
RUN_PEER = """
import runpy, sys
folder = sys.argv.pop()
sys.argv.pop(0)
peer = runpy.run_path(sys.argv[0])
peer["HLG"].write(folder + "/marked.fst")
open(folder + "/words.txt", "w").writelines(f"{w} {i}\\n" for w, i in peer["words"].items())
open(folder + "/marks", "w").writelines(f"{mark} 0\\n" for mark in peer["auxiliary"])
"""


class Build(NamedTuple):
    seconds: float
    peak_mb: float
    arcs: int


def run(*command: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), check=False, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed: {done.stderr}")
    return done


def median(builds: list[Build]) -> Build:
    return Build(*map(statistics.median_low, zip(*builds)))


def build_ours(program: str, folder: Path, *args: object, turns: int = 3) -> Build:
    """The whole command, from its start until its files are written."""
    figures = []
    for _ in range(turns):
        start = time.perf_counter()
        report = run("/usr/bin/time", "-f", "%M", program, "hlg", *args, "-o", folder).stderr
        figures.append((time.perf_counter() - start, int(report.split()[-1]) / 1024))
    arcs = json.loads((folder / "HLG.json").read_text())["ctcgraph.hlg.v2"]["arcs"]
    return median([Build(seconds, peak_mb, arcs) for seconds, peak_mb in figures])


def build_theirs(script: Path, folder: Path, *files: Path) -> Build:
    folder.mkdir(exist_ok=True)
    figures = json.loads(run(sys.executable, "-c", RUN_PEER, script, *files, folder).stdout)
    # As in icefall, the disambiguation symbols become epsilon. This is not timed.
    marks = f"--relabel_ipairs={folder / 'marks'}"
    run("fstrelabel", marks, folder / "marked.fst", folder / "HLG.fst")
    return Build(figures["seconds"], figures["peak_mb"], figures["arcs"])


class KaldiDecoder:
    def __init__(self, folder: Path, emissions: Path) -> None:
        self.graph = kaldifst.StdVectorFst.read(str(folder / "HLG.fst"))
        self.words = (folder / "words.txt").read_text().split()[::2]
        self.clips = [np.load(path) for path in sorted(emissions.glob("*.npy"))]

    def decode(self, beam: float) -> list[tuple[str, float]]:
        options = kaldi_decoder.FasterDecoderOptions(beam=beam, **ACTIVE)
        decoder = kaldi_decoder.FasterDecoder(self.graph, options)
        results = []
        for clip in self.clips:
            decoder.decode(kaldi_decoder.DecodableCtc(clip))
            _, _, ids, cost = kaldifst.get_linear_symbol_sequence(decoder.get_best_path()[1])
            results.append((" ".join(self.words[i] for i in ids), cost.value1 + cost.value2))
        return results


def decode_each(decoder: ctcgraph.Decoder, clips: list[Any], beam: float) -> list[str]:
    limits: dict[str, Any] = {"beam": beam, **ACTIVE}
    return [ctcgraph.decode(decoder, clip, **limits)[0].text for clip in clips]


def compare_builds(args: argparse.Namespace, scratch: Path, tokens: dict[str, Path]) -> None:
    model = scratch / "kjv.arpa"  # kaldilm does not unpack it.
    model.write_bytes(gzip.decompress((args.data / "lm/kjv.arpa.gz").read_bytes()))
    header("ARPA to HLG", "Kaldi's way", "ctcgraph", "Peak memory", "Arcs")
    for name, table in tokens.items():
        lexicon, folder = args.data / f"lm/lexicon.{name}.txt", scratch / name
        options = ["--tokens", table, "--lexicon", lexicon, "--arpa", model]
        turns = [
            (
                build_theirs(args.peer, scratch / f"{name}.kaldi", table, lexicon, model),
                build_ours(args.program, folder, *options),
            )
            for _ in range(args.turns)
        ]
        run("fstinfo", "--fst_verify_properties", folder / "HLG.fst")
        theirs, ours = (median(list(builds)) for builds in zip(*turns))
        memory = f"{ours.peak_mb:.0f} MB of {theirs.peak_mb:.0f}"
        row(
            name,
            duration(theirs.seconds),
            versus(theirs.seconds, ours.seconds),
            f"{memory}, **{ours.peak_mb / theirs.peak_mb:.2f}**",
            f"{ours.arcs:,} of {theirs.arcs:,}, **{ours.arcs / theirs.arcs:.2f}**",
        )


def compare_searches(args: argparse.Namespace, scratch: Path) -> None:
    expected = json.loads((args.data / "lm/speech_decoded.json").read_text())
    emissions = {"letters": args.data / "speech", "bpe": spoken_pieces(args.data / "lm", scratch)}
    ctcgraph.set_num_threads(1)
    header("Search", "kaldi-decoder, Kaldi's graph", "on ours", "ctcgraph", "on Kaldi's graph")
    for name, clips in emissions.items():
        folders = [scratch / name, scratch / f"{name}.kaldi"]
        on_ours, on_theirs = (KaldiDecoder(folder, clips) for folder in folders)
        decoders = [ctcgraph.Decoder(ctcgraph.DecodingGraph.read(folder)) for folder in folders]

        best = on_theirs.decode(WIDE_BEAM)
        if name == "letters":
            best = [(e["words"], e["graph_cost"] + e["acoustic_cost"]) for e in expected]
        for (text, cost), (found, found_cost) in zip(best, on_ours.decode(WIDE_BEAM)):
            if found != text or abs(found_cost - cost) > 0.05:
                sys.exit(f"{name}: on our graph, kaldi-decoder finds {found} at {found_cost}")
        for folder, decoder in zip(folders, decoders):
            if decode_each(decoder, on_ours.clips, WIDE_BEAM) != [text for text, _ in best]:
                sys.exit(f"{name}: our decoder misses the best path on {folder.name}")

        for beam in BEAMS[name]:
            ours = [timer(partial(decode_each, each, on_ours.clips, beam)) for each in decoders]
            peers = [timer(partial(peer.decode, beam)) for peer in (on_theirs, on_ours)]
            theirs, *others = median_seconds([*peers, *ours])
            row(f"{name}, beam {beam}", duration(theirs), *(versus(theirs, s) for s in others))


def measure_growth(program: str, scratch: Path, turns: int) -> None:
    header("Synthetic trigram", "Words", "Time", "Peak memory", "Arcs")
    builds = []
    for words, ngrams in ((20_000, 570_000), (200_000, 5_700_000)):
        options = write_trigram_model(scratch, words, ngrams)
        builds.append(build := build_ours(program, scratch / "grown", *options, turns=turns))
        cells = duration(build.seconds), f"{build.peak_mb:.0f} MB", f"{build.arcs:,}"
        row(f"{ngrams:,} n-grams", f"{words:,}", *cells)
    row("ratio", "10", *(f"**{large / small:.1f}**" for small, large in zip(*builds)))
    compare_loading(program, scratch / "grown")


def compare_loading(program: str, graph: Path) -> None:
    """With one frame to decode, the command's time is that of loading the graph."""
    file, frame = graph / "HLG.fst", graph / "frame.npy"
    np.save(frame, np.zeros((1, len((graph / "tokens.txt").read_text().splitlines())), np.float32))
    load = partial(run, program, "decode", "--graph", graph, "--emissions", frame)
    readers = {
        "`read_bytes`": timer(file.read_bytes),
        "`numpy.fromfile`": timer(partial(np.fromfile, file, np.uint8)),
    }
    loading, *readings = median_seconds([timer(load), *readers.values()], 5)
    size = f"{file.stat().st_size / 1e9:.1f} GB"
    header(f"HLG.fst of {size}", "Reading its bytes", "Ready to decode", "Times as long")
    for name, reading in zip(readers, readings):
        row(name, duration(reading), duration(loading), f"**{loading / reading:.2f}**")


def main() -> None:
    shared = Path("../shared")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--data", type=Path, default=shared / "data", help="has lm/ and speech/")
    parser.add_argument("--peer", type=Path, default=shared / "peers/kaldi_hlg.py")
    parser.add_argument("--turns", type=int, default=3, help="runs of each slow build")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_known_args()[0]

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        needed = [args.peer, args.data / "lm", args.data / "speech"]
        missing = ", ".join(str(path) for path in needed if not path.exists())
        if "kaldi" in args.parts and missing:
            print(f"SKIPPED the comparison with Kaldi: no {missing}; see --peer and --data")
        elif "kaldi" in args.parts:
            tables = {"letters": "speech/tokens.txt", "bpe": "lm/tokens.bpe.txt"}
            compare_builds(args, scratch, {name: args.data / t for name, t in tables.items()})
            compare_searches(args, scratch)
        if "growth" in args.parts:
            measure_growth(args.program, scratch, args.turns)
        if "characters" in args.parts:
            build = build_ours(args.program, scratch / "chars", *write_character_model(scratch))
            print(
                f"\n4,336 tokens and 10,000 words: {build.arcs:,} arcs, {duration(build.seconds)}."
            )


if __name__ == "__main__":
    main()
