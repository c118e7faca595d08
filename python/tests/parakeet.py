"""Tiny Parakeet transducers with random weights."""

import json

import torch
import transformers

PIECES = ["<unk>", "▁a", "<pad>", "▁B", "c", "▁de", ",", "<blank>"]


def tiny_transducer(kind):
    torch.manual_seed(0)
    encoder = {
        "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16,
        "subsampling_conv_channels": 4, "initializer_range": 0.5,
    }  # fmt: skip
    config = getattr(transformers, f"Parakeet{kind}Config")(
        vocab_size=len(PIECES), blank_token_id=len(PIECES) - 1, pad_token_id=2, decoder_hidden_size=8,
        encoder_config=encoder, max_symbols_per_step=3 if kind == "RNNT" else 10, initializer_range=0.5,
    )  # fmt: skip
    model = getattr(transformers, f"ParakeetFor{kind}")(config).eval()
    # Transformers would let a TDT model stay at a frame for ever.
    model.joint.head.bias.data[len(PIECES) : len(PIECES) + 1] = -100
    model.generation_config.decoder_start_token_id = config.blank_token_id
    model.generation_config.suppress_tokens = list(
        range(len(PIECES), model.joint.head.out_features)
    )
    return model


def save_transducer(model, folder):
    model.save_pretrained(folder)
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({piece: id for id, piece in enumerate(PIECES)}))
    return folder
