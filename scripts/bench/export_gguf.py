"""Writes a Llama checkpoint for llama-bench, which makes up its tokens and needs no vocabulary."""

import json
from pathlib import Path

import gguf
from safetensors.torch import load_file


def describe(writer: gguf.GGUFWriter, config: dict[str, int]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")


def write_llama(config_file: Path, weights: Path, kind: str, path: Path) -> None:
    """`kind` is f16, q8_0 or q4_0. As in llama-quantize, the embedding keeps at least 8 bits."""
    config = json.loads(config_file.read_text())
    writer = gguf.GGUFWriter(path, "llama")
    describe(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(weights).items():
        array = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
            halves = array.reshape(-1, 2, head_size // 2, array.shape[1])
            array = halves.swapaxes(1, 2).reshape(array.shape)
        own = "f32" if array.ndim == 1 else "q8_0" if "embed" in name and kind == "q4_0" else kind
        stored = gguf.GGMLQuantizationType[own.upper()]
        packed = gguf.quants.quantize(array, stored)
        writer.add_tensor(names.get_name(name, (".weight",)), packed, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
