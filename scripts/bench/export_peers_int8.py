"""Quantise ResNet-50 and MiniLM with the peers' own tools, skipping the files already there.

They are calibrated on the samples that hone is tuned on, and lie beside them: onnxruntime.onnx, and
openvino.xml if NNCF is installed.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]
Quantizer = Callable[[Path, list[Arrays], Path], None]


def onnxruntime_static(model: Path, samples: list[Arrays], path: Path) -> None:
    from onnxruntime import quantization

    class Reader:
        def __init__(self) -> None:
            self.left = iter(samples)

        def get_next(self) -> Any:
            return next(self.left, None)

    quantization.quantize_static(
        model,
        path,
        Reader(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        reduce_range=saturates(),
    )


def onnxruntime_dynamic(model: Path, _samples: list[Arrays], path: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(model, path, per_channel=True, reduce_range=saturates())


def saturates() -> bool:
    """On x86 without VNNI, 8-bit products saturate, so ONNX Runtime advises 7-bit weights."""
    flags = Path("/proc/cpuinfo").read_text()
    return "sse2" in flags and "vnni" not in flags


def nncf_static(model: Path, samples: list[Arrays], path: Path) -> None:
    # Both report usage over the network, unless their telemetry package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import nncf
    import openvino

    quantized = nncf.quantize(
        openvino.Core().read_model(model),
        nncf.Dataset(samples),
        subset_size=len(samples),
        model_type=nncf.ModelType.TRANSFORMER if "input_ids" in samples[0] else None,
    )
    openvino.save_model(quantized, path, compress_to_fp16=False)


MODELS: dict[str, tuple[str, Quantizer]] = {
    "resnet50": ("resnet50.dynamo.onnx", onnxruntime_static),
    "minilm": ("minilm.onnx", onnxruntime_dynamic),
}


def write(quantize: Quantizer, model: Path, path: Path) -> None:
    """A model appears after its weights, so that an interrupted one is made again."""
    if path.exists():
        return
    samples = [dict(np.load(file)) for file in sorted(path.parent.glob("tune-*.npz"))]
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        quantize(model, samples, Path(scratch, path.name))
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == path.name):
            file.rename(path.parent / file.name)
    print("Wrote", path, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that export_samples.py added to")
    models = parser.parse_args().models
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name, (file, quantize) in MODELS.items():
        folder = models / "samples" / name
        if find_spec("nncf"):
            write(nncf_static, models / file, folder / "openvino.xml")
        write(quantize, models / file, folder / "onnxruntime.onnx")


if __name__ == "__main__":
    main()
