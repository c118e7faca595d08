"""ctcgraph.icefall against what icefall returned, and the calls that its recipes make."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from ctcgraph import icefall, k2
from k2_calls import PHONES, content, segments

CHARS = PHONES.with_name("lang_char")


def recorded(path):
    return json.loads(path.read_text(encoding="utf-8"))


def phone_scores(cases):
    rows = segments(*([row, 0, case["frames"]] for row, case in enumerate(cases)))
    return k2.DenseFsaVec(torch.tensor(np.load(PHONES / "log_probs.npy")), rows)


def column(cases, name, missing):
    return pytest.approx([missing if case[name] is None else case[name] for case in cases], 1e-5)


def lang_with(tmp_path, source, *names):
    for name in ("tokens.txt", "words.txt", *names):
        shutil.copy(source / name, tmp_path)
    return tmp_path


def texts_of(paths):
    """The steps by which recipes read words off best paths."""
    shape, labels = paths.arcs.shape(), paths.aux_labels
    if isinstance(labels, k2.RaggedTensor):
        labels = labels.remove_values_leq(0)
        shape, labels = shape.compose(labels.shape).remove_axis(1), labels.values
    words = k2.RaggedTensor(shape.remove_axis(1), labels).remove_values_leq(0)
    assert words.num_axes == 2
    return words.tolist()


def test_a_lexicon_prefers_l_to_a_stale_inverse_and_writes_nothing(tmp_path):
    lang = lang_with(tmp_path, PHONES, "L.pt")
    expected = content(icefall.Lexicon(lang).L_inv)
    assert sorted(path.name for path in lang.iterdir()) == ["L.pt", "tokens.txt", "words.txt"]
    assert icefall.Lexicon(lang).tokens == list(range(1, 18))

    torch.save(icefall.Lexicon(CHARS).L_inv.as_dict(), lang / "Linv.pt")
    assert content(icefall.Lexicon(lang).L_inv) == expected
    (lang / "L.pt").unlink()
    assert content(icefall.Lexicon(lang).L_inv) == content(icefall.Lexicon(CHARS).L_inv)
    (lang / "Linv.pt").unlink()
    with pytest.raises(FileNotFoundError, match=r"none of L\.pt"):
        icefall.CtcTrainingGraphCompiler(icefall.Lexicon(lang), "cpu")


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        (PHONES, ["phone", "--lexicon", PHONES / "lexicon.txt"]),
        (CHARS, ["char", "--text", CHARS / "text", "--words", CHARS / "words.txt"]),
    ],
)
def test_our_lang_directories_open_and_give_icefalls_files(tmp_path, source, arguments):
    lang = tmp_path / "lang"
    subprocess.run([sys.executable, "-m", "ctcgraph", "lang", *arguments, "-o", lang], check=True)
    assert content(icefall.Lexicon(lang).L_inv) == content(icefall.Lexicon(source).L_inv)
    shutil.copy(source / "L.pt", lang)
    assert content(icefall.Lexicon(lang).L_inv) == content(icefall.Lexicon(source).L_inv)
    (lang / "L.pt").unlink()
    icefall.save_lexicon_graphs(lang)
    for name in ("L.pt", "L_disambig.pt"):
        assert content(k2.load(lang / name)) == content(k2.load(source / name))


def test_a_lang_directory_that_was_made_again_does_not_keep_its_old_l(tmp_path):
    lang, dictionary = tmp_path / "lang", tmp_path / "dictionary.txt"

    def make(entries):
        dictionary.write_text(f"<UNK> SIL\n{entries}")
        arguments = ["lang", "phone", "--lexicon", dictionary, "-o", lang]
        subprocess.run([sys.executable, "-m", "ctcgraph", *arguments], check=True)

    make("A x\nB y\n")
    icefall.save_lexicon_graphs(lang)
    before = content(icefall.Lexicon(lang).L_inv)
    make("A y\nB x\n")
    with pytest.raises(ValueError, match=r"L\.pt and L\.fst\.txt .* differ"):
        icefall.CtcTrainingGraphCompiler(icefall.Lexicon(lang), "cpu")
    icefall.save_lexicon_graphs(lang)
    assert content(icefall.Lexicon(lang).L_inv) != before
    shutil.copy(PHONES / "L.pt", lang)
    with pytest.raises(ValueError, match="differ"):
        _ = icefall.Lexicon(lang).L_inv


def test_an_oov_that_the_table_lacks_is_named():
    with pytest.raises(KeyError, match="'<unk>' is not in this table"):
        icefall.CtcTrainingGraphCompiler(icefall.Lexicon(PHONES), "cpu", oov="<unk>")


def test_characters_get_icefalls_ids(tmp_path):
    lexicon = icefall.Lexicon(lang_with(tmp_path, CHARS))
    compiler = icefall.CharCtcTrainingGraphCompiler(lexicon, torch.device("cpu"))
    compiler = pickle.loads(pickle.dumps(compiler))
    cases = recorded(CHARS / "texts_to_ids.json")
    assert compiler.texts_to_ids([case["text"] for case in cases]) == [c["ids"] for c in cases]
    assert compiler.texts_to_ids(["你/好好//<sos/eos>", ""], sep="/") == [[3, 2, 2, 2, 2], [2]]
    assert (compiler.sos_id, compiler.eos_id, compiler.oov_id) == (1, 1, 2)
    assert content(compiler.compile([[3, 3]], True)) == content(k2.ctc_graph([[3, 3]], True))


def test_pieces_get_sentencepieces_ids(tmp_path, fixtures):
    shutil.copy(fixtures / "pieces/unigram.model", lang_with(tmp_path, PHONES) / "bpe.model")
    compiler = pickle.loads(pickle.dumps(icefall.BpeCtcTrainingGraphCompiler(tmp_path)))
    cases = recorded(fixtures / "pieces/unigram.json")
    assert compiler.texts_to_ids([case["text"] for case in cases]) == [c["ids"] for c in cases]
    assert (compiler.sos_id, compiler.eos_id, compiler.word_table["CAT"]) == (1, 1, 9)
    assert compiler.compile([[3], [4]]).shape == (2, None, None)
    with pytest.raises(KeyError, match="<go>"):
        icefall.BpeCtcTrainingGraphCompiler(tmp_path, sos_token="<go>")


def test_word_graphs_score_as_icefalls():
    compiler = icefall.CtcTrainingGraphCompiler(icefall.Lexicon(PHONES), torch.device("cpu"))
    compiler = pickle.loads(pickle.dumps(compiler))
    cases = recorded(PHONES / "losses.json")
    texts, dense = [case["text"] for case in cases], phone_scores(cases)
    assert compiler.texts_to_ids(texts) == [case["word_ids"] for case in cases]
    lattice = k2.intersect_dense(compiler.compile(texts), dense, 10)
    assert (-lattice.get_tot_scores(True, True)).tolist() == column(cases, "loss", np.inf)
    assert lattice.get_tot_scores(True, False).tolist() == column(cases, "best_path_score", -np.inf)
    spoken = [case["word_ids"] if case["loss"] else [] for case in cases]
    assert texts_of(k2.shortest_path(lattice, True)) == spoken


def test_a_transcripts_graph_has_every_pronunciation():
    lexicon = icefall.Lexicon(PHONES)
    transcript = icefall.CtcTrainingGraphCompiler(lexicon, "cpu").convert_transcript_to_fsa(["A"])
    tokens = {lexicon.token_table[label] for label in transcript.labels if label > 0}
    assert tokens == {"AH", "EY", "SIL"}
    assert set(transcript.aux_labels.tolist()) == {-1, 0, lexicon.word_table["A"]}


def test_the_repeat_flag_puts_the_delay_penalty_on_every_token():
    cases = recorded(PHONES / "delayed.json")
    lexicon, texts = icefall.Lexicon(PHONES), [case["text"] for case in cases]
    graphs = icefall.CtcTrainingGraphCompiler(lexicon, "cpu", need_repeat_flag=True).compile(texts)
    losses = k2.ctc_loss(graphs, phone_scores(cases), delay_penalty=0.1, reduction="none")
    assert losses.tolist() == column(cases, "tokens", np.inf)

    unmarked = icefall.CtcTrainingGraphCompiler(lexicon, "cpu").compile(texts)
    numerators, _ = icefall.MmiTrainingGraphCompiler(PHONES).compile(texts)
    for graphs in (unmarked, k2.arc_sort(unmarked), numerators):
        with pytest.raises(ValueError, match="need_repeat_flag=True"):
            k2.ctc_loss(graphs, phone_scores(cases), delay_penalty=0.1)


@pytest.mark.parametrize("replicate", [False, True])
def test_mmi_graphs_score_as_icefalls(replicate):
    compiler = pickle.loads(pickle.dumps(icefall.MmiTrainingGraphCompiler(PHONES)))
    cases = recorded(PHONES / "mmi.json")
    graphs = compiler.compile([case["text"] for case in cases], replicate_den=replicate)
    assert graphs[1].shape[0] == (len(cases) if replicate else 1)
    assert content(graphs[1][-1]) == content(compiler.ctc_topo_P)
    for fsa, name in zip(graphs, ("numerator", "denominator")):
        lattice = k2.intersect_dense(fsa, phone_scores(cases), output_beam=8, max_arcs=2**31 - 48)
        assert lattice.get_tot_scores(True, True).tolist() == column(cases, name, -np.inf)


def test_mmi_spells_texts_by_the_unique_lexicon(tmp_path):
    lang = lang_with(tmp_path, PHONES, "L.pt", "P.fst.txt")
    lines = (PHONES / "lexicon.txt").read_text().splitlines(keepends=True)
    first = {line.split()[0]: line for line in reversed(lines)}
    (lang / "uniq_lexicon.txt").write_text("".join(first.values()))
    compiler = icefall.MmiTrainingGraphCompiler(lang)
    ids = compiler.texts_to_ids(["THE !SIL DOG", "", "A"])
    spelled = [[compiler.lexicon.token_table[token] for token in row] for row in ids]
    assert spelled == [["DH", "AH", "SPN"], [], ["AH"]]
    assert compiler.lexicon.words_to_token_ids(["A", "A"]).tolist() == [ids[2]] * 2
    with pytest.raises(ValueError, match="2 pronunciations of 'A'"):
        icefall.UniqLexicon(PHONES, "lexicon.txt").texts_to_token_ids(["CAT"])


def train(graphs, rows, classes):
    """Fits free scores to one batch, with the calls of a recipe's `compute_loss`."""
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(len(rows), 24, classes, generator=generator).requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=0.5)
    for _ in range(30):
        dense = k2.DenseFsaVec(logits.log_softmax(-1), rows, allow_truncate=3)
        optimizer.zero_grad()
        k2.ctc_loss(
            decoding_graph=graphs,
            dense_fsa_vec=dense,
            output_beam=10,
            reduction="sum",
            use_double_scores=True,
        ).backward()
        optimizer.step()
    return dense


def recognize(graph, dense):
    lattice = k2.intersect_dense_pruned(
        graph, dense, search_beam=20, output_beam=7, min_active_states=30, max_active_states=10_000
    )
    return texts_of(k2.shortest_path(lattice, use_double_scores=True))


def test_a_recipe_of_phones_learns_a_batch_and_decodes_it():
    lexicon, texts = icefall.Lexicon(PHONES), ["THE CAT", "AN AND", "A BOOK"]
    compiler = icefall.CtcTrainingGraphCompiler(lexicon=lexicon, device=torch.device("cpu"))
    rows = segments([0, 0, 24], [1, 0, 24], [2, 0, 24])
    dense = train(compiler.compile(texts), rows, max(lexicon.tokens) + 1)
    hlg = k2.Fsa.from_dict(torch.load(PHONES / "HLG.pt", map_location="cpu", weights_only=False))
    hlg = hlg.to(compiler.device)
    assert hlg.requires_grad is False
    assert [" ".join(lexicon.word_table[i] for i in ids) for ids in recognize(hlg, dense)] == texts


def test_a_recipe_of_characters_learns_a_batch_and_decodes_it():
    lexicon = icefall.Lexicon(CHARS)
    compiler = icefall.CharCtcTrainingGraphCompiler(lexicon=lexicon, device=torch.device("cpu"))
    ids = compiler.texts_to_ids(["谢谢 你 的 帮助", "你好 中国", "妈妈"])
    rows = segments([1, 0, 26], [2, 0, 20], [0, 0, 9])
    dense = train(compiler.compile(ids), rows, max(lexicon.tokens) + 1)
    topology = k2.ctc_topo(max_token=max(lexicon.tokens), modified=False, device=compiler.device)
    assert recognize(topology, dense) == ids
