"""Texts, tables, lexicons and graphs."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ctcgraph
from ctcgraph import EPSILON, Fsa, FsaVec, SymbolTable, TokenIds, Tokenizer, ctc_graphs


def recorded(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_ids_equal_icefalls(fixtures):
    rows = recorded(fixtures / "k2/lang_char/texts_to_ids.json")
    tokenizer = Tokenizer(
        fixtures / "k2/lang_char/tokens.txt", whitespace="space-tab", special_tokens=False
    )
    with pytest.warns(ctcgraph.DataWarning, match="the table lacks") as caught:
        ids = tokenizer.encode(row["text"] for row in rows)
    assert caught[0].filename == __file__
    assert ids.tolist() == list(ids) == [row["ids"] for row in rows]
    assert ids.unknowns["上"] == 1
    assert ids.words(1) == [("北京", 0, 2), ("欢迎", 2, 4), ("您", 4, 5)]
    assert TokenIds.from_array(ids.flat, ids.lengths).tolist() == ids.tolist()
    assert TokenIds.concat([ids.select([-1]), ids]).tolist() == [ids[-1], *ids]


def test_pieces_equal_sentencepieces(fixtures):
    rows = recorded(fixtures / "pieces/unigram.json")
    texts, expected = [row["text"] for row in rows], [row["ids"] for row in rows]
    model = fixtures / "pieces/unigram.model"
    assert ctcgraph.SentencePiece(model).encode(texts) == expected
    assert Tokenizer(bpe=model).encode(texts[:4]).tolist() == expected[:4]


def test_graphs_equal_k2s(fixtures):
    for case in recorded(fixtures / "k2/ctc_graph.json"):
        graphs = ctc_graphs(case["ids"], "modified" if case["modified"] else "standard")
        lines = [line.split() for fsa in graphs for line in fsa.to_k2().splitlines()]
        assert [[int(n) for n in line[:4]] for line in lines if len(line) > 1] == case["arcs"]


@pytest.mark.parametrize(
    "lists",
    [
        ((1, 2), (3, 3)),
        np.array([[1, 2], [3, 3]], np.uint8),
        [[1, np.int64(2)], np.array([3, 3], np.int32)],
        iter([range(1, 3), [3, 3]]),
    ],
)
def test_targets_may_be_any_sequences(lists):
    assert ctc_graphs(lists) == ctc_graphs([[1, 2], [3, 3]]) != ctc_graphs([[1, 2], [3, 2]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ctc_graphs([[1, 0]]), ctcgraph.TextError, "blank"),
        (lambda: ctc_graphs([[-1]]), ValueError, "cannot be -1"),
        (lambda: ctc_graphs([[2**32 + 1]]), ValueError, "cannot be 4294967297"),
        (lambda: ctc_graphs([[2**70]]), TypeError, "cannot be object"),
        (lambda: ctc_graphs([[1.5]]), TypeError, "cannot be float64"),
        (lambda: ctc_graphs([1, 2]), ValueError, "one axis"),
        (lambda: ctc_graphs(["ab"]), TypeError, "Tokenizer"),
        (lambda: ctc_graphs([[1]], "best"), ValueError, "not one of standard, modified"),
        (lambda: ctc_graphs([[1]], device="tpu"), ValueError, "tpu"),
        (lambda: ctc_graphs([[1]], device="cuda:999"), ctcgraph.CudaError, "GPU|driver"),
        (lambda: ctc_graphs(TokenIds([[1]]), blank=2), ValueError, "blank is 0, not 2"),
        (lambda: ctc_graphs([[1]])[1], IndexError, "out of range"),
        (lambda: TokenIds.from_array([1, 2], [3]), ValueError, "sum to 3"),
        (lambda: Tokenizer(SymbolTable(["<blk>"])).encode("ab"), TypeError, "in a list"),
        (lambda: Tokenizer(SymbolTable(["<blk>"]), cas="upper"), TypeError, "'cas'"),
        (lambda: Fsa([0], [0], [1], [1]), ctcgraph.GraphError, "state 1"),
        (lambda: Fsa([0], [0], [0], [1, 2]), ValueError, "lengths"),
        (lambda: FsaVec.from_arrays([0, 2], [0, 0], [0], [], [], []), ValueError, "rise"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_errors_keep_file_and_line(tmp_path):
    path = tmp_path / "tokens.txt"
    with pytest.raises(FileNotFoundError) as caught:
        Tokenizer(path)
    assert (caught.value.path, caught.value.line) == (str(path), None)
    path.write_text("<blk> 0\na 1\nb 1\n")
    with pytest.raises(ctcgraph.TextError, match=r"tokens\.txt:3") as caught:
        Tokenizer(path)
    assert (caught.value.path, caught.value.line) == (str(path), 3)


def test_a_table_maps_both_ways(tmp_path):
    table = SymbolTable({"b": 5, "<blk>": 0, "#0": 6})
    assert (table["b"], table[5], table.id("c"), table.symbol(-1)) == (5, "b", None, None)
    assert (list(table), table.num_classes, table.blank) == (["<blk>", "b", "#0"], 6, 0)
    assert "b" in table and 4 not in table
    with pytest.raises(KeyError):
        table["c"]
    table.write(tmp_path / "table")
    assert SymbolTable.read(tmp_path / "table") == SymbolTable(tmp_path / "table") == table
    assert Tokenizer(table.to_dict()).table == table


def test_arrays_are_read_only_views_that_outlive_their_graph():
    fsa = Fsa([-np.inf, 0.5], [1, 0], [1, 1], [7, EPSILON], [8, 9], [-1.0, -2.0])
    assert np.shares_memory(fsa.inputs, fsa.inputs)
    arrays = [fsa.final_scores, fsa.sources, fsa.destinations, fsa.inputs, fsa.outputs, fsa.scores]
    del fsa
    expected = [[-np.inf, 0.5], [0, 1], [1, 1], [EPSILON, 7], [9, 8], [-2, -1]]
    assert [array.tolist() for array in arrays] == expected
    with pytest.raises(ValueError, match="read-only"):
        arrays[3][0] = 1
    assert Fsa([], [], [], []).scores.tolist() == []


def test_batches_are_cut_and_joined():
    lists = [[1], [], [2, 2], [3]]
    graphs = ctc_graphs(lists, "compact")
    assert FsaVec.from_arrays(**graphs.to_arrays()) == FsaVec(graphs) == graphs
    assert graphs[::-2].targets.tolist() == lists[::-2]
    assert FsaVec.concat([graphs[:1], graphs.select([1, 2, -1])]) == graphs
    assert (graphs.topology, graphs.device, graphs.invert().topology) == ("compact", "cpu", None)
    assert graphs.invert().arc_sort("output")[2] == graphs[2].invert().arc_sort("output")


def test_a_graph_has_the_loss_of_the_composed_topology():
    scores = np.random.default_rng(0).normal(size=(1, 9, 4))
    composed = ctcgraph.ctc_topo(4, blank=3).compose(Fsa.linear([0, 2, 2])).connect()
    direct = ctc_graphs([[0, 2, 2]], blank=3)
    assert ctcgraph.loss(composed, scores)[0] == pytest.approx(ctcgraph.loss(direct, scores)[0])


@pytest.mark.parametrize("format", ["openfst", "fst"])
def test_files_read_back(format, tmp_path):
    fsa, path = ctc_graphs([[1, 2, 2]], "compact")[0], tmp_path / "graph"
    fsa.write(path, format, labels="shifted")
    assert Fsa.read(path, format, labels="shifted") == fsa
    assert Fsa.parse(path.read_bytes(), format, labels="shifted") == fsa
    with pytest.raises(ctcgraph.FormatError, match="shifted"):
        fsa.write(path)


def test_a_graph_draws_itself_with_its_tokens(wav2vec2):
    fsa = ctc_graphs(wav2vec2.encode(["SEE"]))[0]
    assert "S:S" in "".join(ElementTree.fromstring(fsa._repr_svg_()).itertext())
    assert "S:S" in fsa.to_dot()
    assert ctc_graphs(wav2vec2.encode(["SEE"]))._repr_svg_() == fsa.to_svg()
    assert Fsa.parse(fsa.to_openfst(labels=wav2vec2.table), labels=wav2vec2.table) == fsa
    assert ctcgraph.ctc_topo(100)._repr_svg_() is None


def test_a_lexicon_makes_l_and_comes_back_from_it(phones, tmp_path):
    lexicon = ctcgraph.Lexicon(phones.lang / "lexicon.txt")
    assert lexicon.pronunciations("CAT") == [["K", "AE", "T"]]
    lexicon.write(tmp_path / "lexicon.txt")
    assert (tmp_path / "lexicon.txt").read_text() == (phones.lang / "lexicon.txt").read_text()
    tables = phones.lang / "tokens.txt", phones.lang / "words.txt"
    vocabulary = ctcgraph.Vocabulary(lexicon, *tables).with_silence("SIL")
    for name, marks in (("L", None), ("L_disambig", lexicon.disambiguation())):
        theirs = Fsa.read(phones.lang / f"{name}.k2.txt", "k2", labels="epsilon-zero")
        assert vocabulary.to_fsa(marks).num_arcs == theirs.num_arcs
    again = ctcgraph.Vocabulary.from_fsa(vocabulary.to_fsa(), *tables)
    assert again.to_fsa() == vocabulary.to_fsa()
    assert again.silence == (vocabulary.tokens["SIL"], pytest.approx(0.5))


@pytest.mark.parametrize("topology", ["standard", "compact", "minimal"])
@pytest.mark.parametrize("format", ["openfst", "fst"])
@pytest.mark.parametrize("units", ["--tokens tokens.txt", "--lang ."])
def test_what_compile_writes_is_read_back_with_no_option(
    units, format, topology, fixtures, command
):
    for name in "tokens.txt", "words.txt", "lexicon.txt":
        shutil.copy(fixtures / "k2/lang_phone" / name, ".")
    text = "CAT" if "lang" in units else "K T"
    Path("text").write_text(f"u {text}\n")
    command(f"compile {units} text --format {format} --topology {topology} -o out")
    units = ctcgraph.Vocabulary.read(".") if "lang" in units else Tokenizer("tokens.txt")
    expected = ctcgraph.GraphCompiler(units, topology).compile([text])[0]
    assert Fsa.read(next(Path("out").glob("u.*")), format) == expected


def test_a_default_write_changes_no_label():
    plain = Fsa([-np.inf, 0], [0], [1], [3], [ctcgraph.EPSILON])
    assert Fsa.parse(plain.to_openfst()) == plain
    last_blank = ctc_graphs([[1, 2]], blank=5)[0]
    for fsa in (
        ctc_graphs([[1, 2]])[0],
        last_blank,
        plain.invert(),
        Fsa([-np.inf, 0], [0], [1], [3], [0]),
    ):
        with pytest.raises(ctcgraph.FormatError, match=r"shifted .* ids .* epsilon-zero"):
            fsa.to_openfst()
    for labels in "ids", "shifted":
        with pytest.raises(ctcgraph.FormatError, match="may or may not have shifted"):
            Fsa.parse(last_blank.to_openfst(labels=labels))
    first_blank = ctc_graphs([[1, 2]])[0]
    assert Fsa.parse(first_blank.to_openfst(labels="ids")) == first_blank


def test_a_lang_directory_of_icefall_keeps_its_optional_silence(fixtures):
    phones = ctcgraph.Vocabulary.read(fixtures / "k2/lang_phone")
    assert phones.silence == (phones.tokens["SIL"], 0.5)
    assert ctcgraph.Vocabulary.read(fixtures / "k2/lang_char").silence is None


def test_times_come_from_the_models_folder(tmp_path):
    files = {
        "vocab": {"<pad>": 0, "|": 1, "A": 2},
        "config": {"conv_stride": [640]},
        "preprocessor_config": {"sampling_rate": 16000},
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    tokenizer, scores = Tokenizer(tmp_path), np.log(np.eye(3)[[0, 2, 0]] + 1e-9)
    (found,) = ctcgraph.align(ctc_graphs(tokenizer.encode(["a"])), scores)
    assert found.to_ctm("u").startswith("u 1 0.04 0.04 a ")
    assert ctcgraph.segment(tokenizer, ["a"], scores)[0].start_seconds == 0.04
    (lattice,) = ctcgraph.lattices(ctcgraph.Decoder(ctcgraph.hlg(tokenizer, words=["A"])), scores)
    assert "t=0.12\n" in lattice.to_slf("u")
