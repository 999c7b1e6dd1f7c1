"""Export the benchmark models to a folder, skipping those already there.

NAME.dynamo.onnx comes from PyTorch's default exporter and NAME.script.onnx from its TorchScript
one. minilm.onnx is the published file. distilgpt2 takes and returns its key-value cache.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

EXPORTERS = ("dynamo", "script")


@dataclass
class Export:
    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    outputs: list[str]
    free_axes: dict[str, dict[int, str]] = field(default_factory=dict)


def image_classifier(module: torch.nn.Module, batch: int = 1) -> Export:
    return Export(module, {"x": torch.randn(batch, 3, 224, 224)}, ["logits"])


def randomised(module: torch.nn.Module) -> torch.nn.Module:
    """Give every batch norm random scales and the statistics of its own input.

    With the initial statistics the signal dies away, and any input gives the same output.
    """
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(4, 3, 224, 224))
        first, second = module.eval()(torch.randn(2, 3, 224, 224))
    if (first - second).norm() < 0.01 * first.norm():
        raise RuntimeError("the randomised model's output hardly depends on its input")
    return module


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> Any:
        return self.model(x).logits


class CachedDecoder(torch.nn.Module):
    """A language model whose cache is a flat list of tensors: key, value, key, value..."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, positions, *past = inputs
        cache = transformers.DynamicCache()
        for index, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, index)
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        layers = result.past_key_values.layers
        return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))


class UNet3d(torch.nn.Module):
    """Four levels of two convolutions each, with instance norms, as medical segmentation has."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128), classes: int = 3) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.down = torch.nn.ModuleList(self.level(*pair) for pair in [(1, widths[0]), *pairs])
        self.grow = torch.nn.ModuleList(torch.nn.ConvTranspose3d(b, a, 2, 2) for a, b in pairs)
        self.up = torch.nn.ModuleList(self.level(b, a) for a, b in pairs)
        self.head = torch.nn.Conv3d(widths[0], classes, 1)

    @staticmethod
    def level(inputs: int, width: int) -> torch.nn.Module:
        layers: list[torch.nn.Module] = []
        for channels in (inputs, width):
            layers.append(torch.nn.Conv3d(channels, width, 3, padding=1))
            layers += [torch.nn.InstanceNorm3d(width, affine=True), torch.nn.LeakyReLU()]
        return torch.nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> Any:
        skips = [self.down[0](x)]
        for level in self.down[1:]:
            skips.append(level(torch.nn.functional.max_pool3d(skips[-1], 2)))
        x = skips.pop()
        for grow, level in reversed(list(zip(self.grow, self.up, strict=True))):
            x = level(torch.cat([skips.pop(), grow(x)], 1))
        return self.head(x)


class Hidden(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> Any:
        return self.model(x).last_hidden_state


def whisper_encoder() -> Export:
    encoder = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    return Export(Hidden(encoder), {"x": torch.randn(1, 80, 3000)}, ["hidden"])


def vit() -> Export:
    name = "google/vit-base-patch16-224"
    return image_classifier(
        Logits(transformers.AutoModelForImageClassification.from_pretrained(name))
    )


def cached_decoder(model: torch.nn.Module, layers: int, heads: int, head_size: int) -> Export:
    new, past = 3, 5
    parts = [f"{i}.{part}" for i in range(layers) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.randint(1000, (1, new)),
        "attention_mask": torch.ones(1, past + new, dtype=torch.int64),
        "position_ids": torch.arange(past, past + new)[None],
    } | {f"past.{part}": torch.randn(1, heads, past, head_size) for part in parts}
    free_axes = {
        "input_ids": {1: "seq"},
        "attention_mask": {1: "total"},
        "position_ids": {1: "seq"},
    } | {f"past.{part}": {2: "past"} for part in parts}
    outputs = ["logits"] + [f"present.{part}" for part in parts]
    return Export(CachedDecoder(model), inputs, outputs, free_axes)


def distilgpt2() -> Export:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    config = model.config
    return cached_decoder(model, config.n_layer, config.n_head, config.n_embd // config.n_head)


MODELS: dict[str, Callable[[], Export]] = {
    "resnet18": lambda: image_classifier(timm.create_model("resnet18.a1_in1k", pretrained=True)),
    "mobilenetv2": lambda: image_classifier(randomised(torchvision.models.mobilenet_v2())),
    "resnet50": lambda: image_classifier(timm.create_model("resnet50.a1_in1k", pretrained=True)),
    "resnet50-batch8": lambda: image_classifier(MODELS["resnet50"]().module, batch=8),
    "efficientnet-b0": lambda: image_classifier(randomised(torchvision.models.efficientnet_b0())),
    "distilgpt2": distilgpt2,
    "regnety-400mf": lambda: image_classifier(randomised(torchvision.models.regnet_y_400mf())),
    "squeezenet": lambda: image_classifier(torchvision.models.squeezenet1_1()),
    "unet3d": lambda: Export(UNet3d(), {"x": torch.randn(1, 1, 64, 64, 64)}, ["scores"]),
    "whisper-tiny-encoder": whisper_encoder,
    "vit": vit,
}


def write(export: Export, exporter: str, path: Path) -> None:
    shapes: dict[str, Any] = {}
    if export.free_axes and exporter == "dynamo":
        shapes["dynamic_shapes"] = (tuple(export.free_axes[name] for name in export.inputs),)
    elif export.free_axes:
        shapes["dynamic_axes"] = export.free_axes
    # A model appears after its external data, so that an interrupted export is made again.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        torch.onnx.export(
            export.module.eval(),
            tuple(export.inputs.values()),
            str(Path(scratch, path.name)),
            input_names=list(export.inputs),
            output_names=export.outputs,
            dynamo=exporter == "dynamo",
            verbose=False,
            **shapes,
        )
        for file in sorted(Path(scratch).iterdir(), reverse=True):
            file.rename(path.parent / file.name)


def export_model(name: str, folder: Path) -> None:
    if name == "minilm":
        if not (folder / "minilm.onnx").exists():
            published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
            shutil.copyfile(published, folder / "minilm.part")
            (folder / "minilm.part").rename(folder / "minilm.onnx")
        return
    for exporter in EXPORTERS:
        path = folder / f"{name}.{exporter}.onnx"
        if not path.exists():
            torch.manual_seed(0)
            write(MODELS[name](), exporter, path)
            print("Exported", path, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=["minilm", *MODELS])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        export_model(name, arguments.folder)


if __name__ == "__main__":
    main()
