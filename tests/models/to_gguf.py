"""Writes SmolLM3's published weights as a GGUF file: to_gguf.py FOLDER FILE. Neither packaged server imports them."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


def tensors(folder: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Each tensor as raw bfloat16, which numpy has no type for."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            offset = 8 + length + entry["data_offsets"][0]
            yield name, np.memmap(path, np.uint16, "r", offset, tuple(entry["shape"]))


def interleaved(weights: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """The server rotates neighbouring dimensions of a head, where the published weights rotate its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = (
            added["content"],
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED,
        )
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list([tokens[number][0] for number in range(len(tokens))])
    writer.add_token_types([tokens[number][1] for number in range(len(tokens))])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])


def main(folder: Path, out: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(out, "smollm3")
    describe(writer, config)
    add_vocabulary(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for published, weights in tensors(folder):
        name = names.get_name(published, try_suffixes=(".weight",))
        if name is None:
            sys.exit(f"{published} is no tensor of SmolLM3")
        if weights.ndim == 1:
            writer.add_tensor(name, (weights.astype(np.uint32) << 16).view(np.float32))
        else:
            count = heads.get(published.split(".")[-2])
            writer.add_tensor(
                name, interleaved(weights, count) if count else weights, raw_dtype=gguf.GGMLQuantizationType.BF16
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main(Path(sys.argv[1]), Path(sys.argv[2]))
