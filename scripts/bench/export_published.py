"""Make the models of `make bench-published` in a folder, skipping those already there.

Each is a published file, or comes from the tool that people publish it with.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
MINILM = "Xenova/all-MiniLM-L6-v2"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
WHISPER_START = [50258, 50259, 50359, 50363]  # transcribe English, without timestamps
WHISPER_FILES = {
    "encoder_model.onnx": "whisper-encoder.onnx",
    "decoder_with_past_model.onnx": "whisper-decoder.onnx",
    "decoder_model.onnx": "whisper-decoder-first.onnx",
    "decoder_model_merged.onnx": "whisper-decoder-merged.onnx",
}


@dataclass
class Order:
    path: Path  # to write, in a scratch folder whose files all move to `folder` afterwards
    folder: Path
    optimum: Path | None

    @property
    def work(self) -> Path:
        """For a tool's own files, which are not kept."""
        return self.path.parent / "work"


def download(repository: str, file: str, order: Order) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), order.path)


def run_optimum(model: str, task: str, order: Order) -> None:
    environment = os.environ | ({"PYTHONPATH": str(order.optimum)} if order.optimum else {})
    code = (
        "import sys; from optimum.exporters.onnx import main_export;"
        "main_export(*sys.argv[1:], do_validation=False)"
    )
    command = [sys.executable, "-W", "ignore", "-c", code, model, str(order.work), task]
    subprocess.run(command, env=environment, check=True)


def smollm(order: Order) -> None:
    run_optimum(SMOLLM, "text-generation-with-past", order)
    (order.work / "model.onnx").rename(order.path)


def whisper(order: Order) -> None:
    run_optimum(WHISPER, "automatic-speech-recognition-with-past", order)
    for made, name in WHISPER_FILES.items():
        (order.work / made).rename(order.path.with_name(name))


def quantized(source: str, bits: int, order: Order, accuracy_level: int | None = None) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        str(make(source, order)), bits=bits, block_size=32, accuracy_level=accuracy_level
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(order.path))


def smollm_genai(precision: str, order: Order) -> None:
    import onnx
    from huggingface_hub.constants import HF_HUB_CACHE

    options = ["-m", SMOLLM, "-o", str(order.work), "-p", precision, "-e", "cpu"]
    options += ["-c", HF_HUB_CACHE, "--extra_options", "hf_token=false"]
    # PyTorch goes first, since it needs a newer libstdc++ than the one that the builder would load.
    code = (
        "import runpy, torch;"
        "runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
    )
    subprocess.run([sys.executable, "-c", code, *options], check=True)
    onnx.save(onnx.load(order.work / "model.onnx"), order.path)


def minilm_f16(order: Order) -> None:
    import onnx
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(make("minilm", order)))
    model.convert_float_to_float16(keep_io_types=True, use_symbolic_shape_infer=False)
    model.save_model_to_file(str(order.path))


def minilm_optimized(order: Order) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(make("minilm", order)), "bert", num_heads=12, hidden_size=384)
    model.save_model_to_file(str(order.path))


def smollm_dynamo(order: Order) -> None:
    import torch
    import transformers
    from export_models import cached_decoder, write

    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    config = model.config
    shape = (config.num_hidden_layers, config.num_key_value_heads, config.head_dim)
    write(cached_decoder(model, *shape), "dynamo", order.path)


def smollm_prompt(order: Order) -> None:
    """The tokens of the model's own card, as a real text."""
    import numpy as np
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    card = Path(hf_hub_download(SMOLLM, "README.md")).read_text().partition("## Model Summary")[2]
    ids = Tokenizer.from_file(hf_hub_download(SMOLLM, "tokenizer.json")).encode(card).ids
    if len(ids) < 1024:
        sys.exit(f"The card of {SMOLLM} has too few tokens for a long prompt.")
    np.save(order.path, np.array(ids, np.int64))


def whisper_state(order: Order) -> None:
    """A spectrogram of noise, and the decoder's inputs once it has read its first tokens."""
    import numpy as np
    from onnxruntime import InferenceSession

    make("whisper-decoder-merged", order)
    features = np.random.default_rng(0).uniform(-1, 1, (1, 80, 3000)).astype(np.float32)
    encoder = InferenceSession(order.folder / "whisper-encoder.onnx")
    inputs = {"encoder_hidden_states": encoder.run(None, {"input_features": features})[0]}
    decoder = InferenceSession(order.folder / "whisper-decoder-first.onnx")
    logits, *caches = decoder.run(None, inputs | {"input_ids": np.array([WHISPER_START])})
    names = [port.name.replace("present", "past_key_values") for port in decoder.get_outputs()[1:]]
    inputs |= dict(zip(names, caches, strict=True)) | {"input_ids": logits[:, -1:].argmax(2)}
    np.savez(order.path, allow_pickle=False, input_features=features, **inputs)


def smollm_gguf(kind: str, order: Order) -> None:
    from export_gguf import write_llama
    from huggingface_hub import hf_hub_download

    config, weights = (
        hf_hub_download(SMOLLM, file) for file in ("config.json", "model.safetensors")
    )
    write_llama(Path(config), Path(weights), kind, order.path)


# A name without an ending is an .onnx file.
MODELS: dict[str, Callable[[Order], None]] = {
    "smollm": smollm,
    "smollm-q4": partial(quantized, "smollm", 4),
    "smollm-q8": partial(quantized, "smollm", 8),
    "smollm-genai": partial(smollm_genai, "fp32"),
    "smollm-genai-q4": partial(smollm_genai, "int4"),
    "minilm-f16": minilm_f16,
    "minilm-q4": partial(quantized, "minilm", 4),
    "minilm-q4-rounding": partial(quantized, "minilm", 4, accuracy_level=4),
    "smollm-q4-rounding": partial(quantized, "smollm", 4, accuracy_level=4),
    "minilm-optimized": minilm_optimized,
    "whisper-decoder-merged": whisper,
    "smollm-dynamo": smollm_dynamo,
    "minilm": partial(download, MINILM, "onnx/model.onnx"),
    "minilm-int8": partial(download, MINILM, "onnx/model_quantized.onnx"),
    "piper": partial(download, "rhasspy/piper-voices", PIPER_VOICE),
    "kokoro": partial(download, KOKORO, "onnx/model.onnx"),
    "kokoro-int8": partial(download, KOKORO, "onnx/model_quantized.onnx"),
    "smollm-prompt.npy": smollm_prompt,
    "whisper-state.npz": whisper_state,
    **{f"smollm-{kind}.gguf": partial(smollm_gguf, kind) for kind in ("f16", "q8_0", "q4_0")},
}


def make(name: str, parent: Order) -> Path:
    path = parent.folder / (name if "." in name else f"{name}.onnx")
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=parent.folder, prefix=".") as scratch:
            MODELS[name](Order(Path(scratch, path.name), parent.folder, parent.optimum))
            files = (file for file in Path(scratch).iterdir() if file.is_file())
            # It appears last, so that an interrupted export is made again.
            for file in sorted(files, key=lambda file: file.name == path.name):
                file.rename(parent.folder / file.name)
        print("Made", path, flush=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument(
        "--optimum", type=Path, help="a folder with Optimum and the older transformers it needs"
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        make(name, Order(arguments.folder, arguments.folder, arguments.optimum))


if __name__ == "__main__":
    main()
