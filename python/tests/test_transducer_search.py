"""The transducer's searches and alignment, against enumeration and against scripted models."""

import math
from collections import defaultdict
from functools import cache

import pytest
import torch

import ctcgraph
from ctcgraph.torch import TransducerDecoder, rnnt_loss

PIECES = ["<blk>", "▁a", "b", "▁ab", ","]
DURATIONS = [None, [0, 1, 2]]
EXACT = {"beam": math.inf, "max_active": 10**6}


def tokenizer_of(pieces):
    return ctcgraph.Tokenizer(ctcgraph.SymbolTable(pieces))


class Random:
    """An LSTM and a joiner, which count their calls."""

    def __init__(self, durations, spread=2.0):
        torch.manual_seed(0)
        self.durations, self.spread, self.calls = durations, spread, defaultdict(list)
        self.embedding, self.lstm = (
            torch.nn.Embedding(5, 6),
            torch.nn.LSTM(6, 6, 2, batch_first=True),
        )
        self.head = torch.nn.Linear(6, 5 + len(durations or ()))

    def predictor(self, tokens, state):
        self.calls["predictor"].append(len(tokens))
        output, state = self.lstm(self.embedding(tokens)[:, None], state)
        return 4 * output[:, 0], state

    def joiner(self, encoded, predicted):
        self.calls["joiner"].append(len(encoded))
        return self.spread * self.head((encoded + predicted).tanh())

    def decoder(self, **options):
        networks = self.predictor, self.joiner
        return TransducerDecoder(
            tokenizer_of(PIECES), *networks, durations=self.durations, **options
        )

    @torch.no_grad()
    def paths(self, frames, max_symbols):
        """The tokens, their frames and the score of every path."""

        @cache
        def moves(t, tokens):
            predicted = 4 * self.lstm(self.embedding(torch.tensor([0, *tokens])))[0][-1]
            logits = self.joiner(frames[t : t + 1], predicted[None])[0].double()
            durations = zip(self.durations or [0], logits[5:].log_softmax(0).tolist() or [0])
            return [
                (k, d, a + b)
                for d, b in durations
                for k, a in enumerate(logits[:5].log_softmax(0).tolist())
            ]

        unfinished = [(0, (), (), 0.0)]
        while unfinished:
            t, tokens, times, score = unfinished.pop()
            if t >= len(frames):
                yield tokens, times, score
                continue
            for token, taken, own in moves(t, tokens):
                advances = token == 0 or times.count(t) + 1 == max_symbols
                after = (tokens, times) if token == 0 else ((*tokens, token), (*times, t))
                unfinished.append((t + max(taken, advances), *after, score + own))


def encoded(*shape):
    return torch.randn(*shape, 6, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("durations", DURATIONS)
def test_an_infinite_beam_sums_every_path_of_every_text(durations):
    model, frames, tokenizer, texts = (
        Random(durations),
        encoded(2),
        tokenizer_of(PIECES),
        defaultdict(float),
    )
    for tokens, _, score in model.paths(frames, 2):
        texts[tokenizer.decode([list(tokens)])[0]] += math.exp(score)
    found = model.decoder(max_symbols=2).decode([frames], nbest=10**6, **EXACT)[0].nbest
    assert {it.text: it.score for it in found} == pytest.approx(
        {k: math.log(p) for k, p in texts.items()}, abs=1e-4
    )
    assert sum(texts.values()) == pytest.approx(1) and found[0].text == max(texts, key=texts.get)


def test_the_score_of_an_rnnt_text_is_minus_its_loss():
    model, frames = Random(None), encoded(1)
    found = model.decoder(max_symbols=3).decode([frames], nbest=10**6, **EXACT)[0].nbest
    logits = model.joiner(frames, 4 * model.lstm(model.embedding(torch.tensor([0, 2, 4])))[0])
    loss = rnnt_loss(logits[None, None], torch.tensor([[2, 4]]), [1], [2], blank=0)
    assert next(it.score for it in found if it.text == "b,") == pytest.approx(
        -loss.item(), abs=1e-4
    )


@pytest.mark.parametrize("durations", DURATIONS)
def test_alignment_finds_the_best_of_every_path(durations):
    model, frames, best = Random(durations), encoded(2), {}
    for tokens, times, score in model.paths(frames, 3 - bool(durations)):
        if len(tokens) < 3 - bool(durations):
            best[tokens] = max(best.get(tokens, (-math.inf,)), (score, times))
    found = model.decoder().align([frames] * len(best), None, list(map(list, best)))
    for alignment, (score, times) in zip(found, best.values(), strict=True):
        assert alignment.score == pytest.approx(score, abs=1e-4)
        assert tuple(span.start for span in alignment.tokens) == times


@pytest.mark.parametrize("durations", DURATIONS)
@pytest.mark.parametrize("options", [{}, {"nbest": 3, "hotwords": ["abb"]}])
def test_a_batch_and_any_chunking_give_each_utterances_own_result(durations, options):
    decoder, frames, lengths = (
        Random(durations).decoder(max_symbols=3),
        encoded(3, 150),
        [150, 0, 41],
    )
    for found, own, length in zip(decoder.decode(frames, lengths, **options), frames, lengths):
        stream = decoder.stream(**options)
        for chunk in own[:length].split(7):
            stream.feed(chunk)
            assert stream.partial().partial
        assert stream.frames == length
        streamed = stream.finish()
        assert (streamed.ids, streamed.spans) == (found.ids, found.spans) and bool(
            found.ids
        ) == bool(length)
        assert streamed.score == pytest.approx(found.score, abs=1e-3)
        assert all(0 <= start <= end <= length for start, end in found.spans)
    with pytest.raises(ValueError, match="has finished"):
        stream.feed(frames[0])


def test_a_step_of_the_batch_is_one_call_and_equal_states_are_made_once():
    def calls(utterances):
        model = Random(None)
        model.decoder(max_symbols=1).decode([encoded(30)] * utterances, max_active=4)
        return model.calls

    one, five = calls(1), calls(5)
    assert len(one["joiner"]) == 30 and five["joiner"] == [5 * rows for rows in one["joiner"]]
    assert five["predictor"] == one["predictor"]


def test_the_networks_may_be_on_a_gpu(gpu):
    table, frames = encoded(5)[:, :5], encoded(2, 9)[..., :5]

    def decode(device):
        rows = table.to(device)
        decoder = TransducerDecoder(
            tokenizer_of(PIECES), lambda it, _: (rows.index_select(0, it), None), torch.add
        )
        return [it.ids for it in decoder.decode(frames.to(device), nbest=2)]

    assert decode(gpu) == decode("cpu")


WORDS = [
    "<blk>",
    "▁The",
    "▁the",
    "▁cat",
    "▁Kat",
    "▁sat",
    "▁zyx",
    "▁w",
    "qq",
    ",",
    ".",
    "▁twenty",
    "▁one",
]


def scripted(script, lm=None, **options):
    """A decoder whose model says at each frame what `script` has there: tokens with their probabilities."""
    frames = torch.full((len(script), len(WORDS)), 1e-7)
    for row, choices in zip(frames, script):
        for token, probability in ({choices: 1} if isinstance(choices, str) else choices).items():
            row[WORDS.index(token)] = probability

    def joiner(frames, last):
        """After a frame's token comes the blank."""
        is_done = (frames.gather(1, last) > 1e-3) & (last != 0)
        return torch.where(is_done, torch.eye(len(WORDS))[0].clamp(1e-7), frames).log()

    decoder = TransducerDecoder(
        tokenizer_of(WORDS), lambda it, _: (it[:, None], None), joiner, lm, **options
    )
    return decoder, [frames]


@pytest.fixture(scope="module")
def lm():
    with pytest.warns(ctcgraph.DataWarning, match="too small"):
        return ctcgraph.NgramLm.estimate(["THE CAT SAT"] * 9 + ["THE CAT", "CAT SAT", "ONE CAT"])


SENTENCE = ["▁The", "<blk>", {"▁Kat": 0.6, "▁cat": 0.4}, "<blk>", "<blk>", ",", "▁sat", "."]


def test_the_model_sees_plain_words_and_the_text_keeps_its_case_and_punctuation(lm):
    decoder, frames = scripted(SENTENCE)
    assert decoder.decode(frames)[0].text == "The Kat, sat."
    decoder, frames = scripted(SENTENCE, lm)
    found = decoder.decode(frames, nbest=2)[0]
    assert [it.text for it in found.nbest] == ["The cat, sat.", "The Kat, sat."]
    assert found.spans == [(0, 1), (2, 3), (6, 7)]
    assert found.confidences == pytest.approx([1, 0.4, 1], abs=1e-3)
    assert found.am_score == pytest.approx(math.log(0.4), abs=1e-3)
    assert decoder.decode(frames, hotwords=["kat sat"])[0].text == "The Kat, sat."
    plain, frames = scripted(["▁the", "▁cat", "▁sat"], lm)
    assert plain.decode(frames)[0].lm_score == pytest.approx(found.lm_score)


@pytest.mark.parametrize("escape", ["<blk>", "."])
def test_a_model_of_another_domain_loses_no_speech_and_adds_none(lm, escape):
    script = [{token: 0.55, escape: 0.45} for token in ("▁zyx", "▁w", "qq")]
    decoder, frames = scripted([*script, {"<blk>": 0.9, "▁the": 0.1}], lm)
    assert decoder.decode(frames, alpha=2.0, beta=5.0)[0].text == "zyx wqq"
    assert decoder.decode(frames, alpha=2.0, beta=-5.0)[0].text == "zyx wqq"


def test_a_beam_search_starts_no_word_in_silence(lm):
    doubt = {"<blk>": 0.6, "▁The": 0.4}
    for script, text in ([doubt] * 3, ""), (["▁cat", *["<blk>"] * 9, doubt], "cat"):
        decoder, frames = scripted(script, lm)
        assert decoder.decode(frames, beta=9.0)[0].text == text


def test_one_token_that_the_model_prefers_does_not_end_the_utterance(lm):
    """After "cat" this network hears nothing more, which is the cheapest text for the language model."""
    script = [{"▁Kat": 0.6, "▁cat": 0.4}, *["▁zyx", "▁twenty"] * 4]
    hearing, frames = scripted(script)
    predictor, joiner, _ = hearing._networks

    def deafened(frames, last):
        blank = torch.eye(len(WORDS))[0].clamp(1e-7).log()
        return torch.where(last == WORDS.index("▁cat"), blank, joiner(frames, last))

    decoder = TransducerDecoder(tokenizer_of(WORDS), predictor, deafened, lm, alpha=2.0)
    # A hypothesis may skip three of the greedy path's tokens, and no more.
    assert len(decoder.decode(frames)[0].words) >= len(script) - 3


def test_a_stream_may_leave_inference_mode():
    decoder, frames = Random(None).decoder(beam=5.0), torch.randn(9, 6)
    stream = decoder.stream()
    with torch.inference_mode():
        stream.feed(frames[:4])
    stream.feed(frames[4:])
    assert stream.finish().ids == decoder.decode([frames])[0].ids


def test_a_closed_vocabulary_writes_no_other_word(lm):
    decoder, frames = scripted(["▁The", "▁zyx", "<blk>"], lm, closed_vocabulary=True)
    found = decoder.decode(frames)[0]
    assert found.words[0] == "The" and "zyx" not in found.words and not found.partial


@pytest.mark.parametrize("text", ["THE KAT SAT 21", "the Kat - sat: 21!"])
def test_a_text_in_any_style_gets_the_times_of_its_own_words(text):
    decoder, frames = scripted([*SENTENCE, "▁twenty", "<blk>", "▁one"])
    found = decoder.align(frames, None, [text], frame_shift=0.08)[0]
    assert [it.word for it in found.words] == text.split()
    assert [(it.start, it.end) for it in found.words if it.word != "-"] == [
        (0, 1),
        (2, 3),
        (6, 7),
        (8, 11),
    ]
    assert found.score == pytest.approx(math.log(0.6), abs=1e-3)


def test_a_long_text_costs_in_proportion_and_a_wrong_one_has_no_path():
    decoder, frames = scripted(["▁the", "<blk>", "▁cat", "▁sat", "<blk>"] * 250)
    found = decoder.align(frames, None, ["the cat sat " * 250])[0]
    assert [it.start for it in found.words] == [
        5 * at + own for at in range(250) for own in (0, 2, 3)
    ]
    wrong, right = decoder.align([frames[0], frames[0][:5]], None, ["zyx " * 750, ""])
    assert (wrong.score, wrong.words) == (-math.inf, [])
    assert math.isfinite(right.score)


def test_bad_networks_and_arguments_are_named():
    model, frames = Random([0, 1, 2]), encoded(1, 3)
    with pytest.raises(ValueError, match=r"joiner has 8 outputs, .* 5 classes .* 0 durations"):
        TransducerDecoder(tokenizer_of(PIECES), model.predictor, model.joiner).decode(frames)
    with pytest.raises(TypeError, match="must return its output and its new state"):
        TransducerDecoder(tokenizer_of(PIECES), lambda it, _: it, model.joiner).decode(frames)
    with pytest.raises(ZeroDivisionError):
        TransducerDecoder(tokenizer_of(PIECES), model.predictor, lambda *_: 1 / 0).decode(frames)
    with pytest.raises(ValueError, match="frame 0 of utterance 0 are not finite"):
        model.decoder().decode(frames * math.nan)
    with pytest.raises(ValueError, match=r"\[3\] frames cannot have the lengths \[4\]"):
        model.decoder().decode(frames, [4])
    with pytest.raises(ValueError, match="max_symbols"):
        model.decoder(max_symbols=0)
    with pytest.raises(TypeError, match="logits is not an option"):
        model.decoder().decode(frames, logits=True)
    assert model.decoder().decode([]) == []
