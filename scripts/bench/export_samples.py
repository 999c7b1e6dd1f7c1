"""Write real inputs for the models of the accuracy benchmark, skipping the sets already there.

In MODELS/samples/NAME, tune-NN.npz are for calibrating and fresh-NN.npz for judging, drawn the same
way. The photographs and the text are those that Python and some of its packages ship.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer

Arrays = dict[str, np.ndarray]

# The last file to be written stands for a model's whole set.
NAMES = [f"tune-{i:02}.npz" for i in range(16)] + [f"fresh-{i:02}.npz" for i in range(32)]
PHOTOGRAPHS = {
    "skimage": "data/astronaut.png data/chelsea.png data/coffee.png data/rocket.jpg"
    " data/motorcycle_left.png",
    "sklearn": "datasets/images/china.jpg datasets/images/flower.jpg",
    "matplotlib": "mpl-data/sample_data/grace_hopper.jpg",
}
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
PASSAGE_WORDS = 140  # More than any sample has tokens.


def package_folder(name: str) -> Path:
    """Found without importing the package, which would need its dependencies."""
    spec = find_spec(name)
    if not spec or not spec.origin:
        raise SystemExit(f"The package {name} is missing; `make bench-accuracy` installs it.")
    return Path(spec.origin).parent


def crops(random: np.random.Generator, _models: Path) -> Iterator[Arrays]:
    """Squares of half a photograph's shorter side or more, from each photograph in turn."""
    photographs = [
        Image.open(package_folder(package) / file).convert("RGB")
        for package, files in PHOTOGRAPHS.items()
        for file in files.split()
    ]
    while True:
        for photograph in photographs:
            side = int(min(photograph.size) * random.uniform(0.5, 1))
            left, top = (int(random.integers(size - side + 1)) for size in photograph.size)
            crop = photograph.resize((224, 224), box=(left, top, left + side, top + side))
            pixels = (np.asarray(crop, np.float32) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
            yield {"x": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])}


def cut(documents: list[str]) -> list[str]:
    """Passages that share no paragraph, made of those that are prose and not code or tables."""
    paragraphs = (" ".join(p.split()) for text in documents for p in re.split(r"\n\s*\n", text))
    passages, words = [], []
    for paragraph in dict.fromkeys(paragraphs):
        plain = sum(letter.isalpha() or letter in " .," for letter in paragraph)
        if len(paragraph) > 100 and plain > 0.93 * len(paragraph):
            words += paragraph.split()
        if len(words) >= PASSAGE_WORDS:
            passages.append(" ".join(words))
            words = []
    return passages


def passages(random: np.random.Generator) -> Iterator[str]:
    """Python's manual, licences and descriptions of data sets in turn."""
    files = (
        sorted(Path("/usr/share/common-licenses").glob("*")),
        sorted((package_folder("sklearn") / "datasets/descr").glob("*.rst")),
    )
    kinds = [cut([*topics.values()]), *(cut([f.read_text() for f in kind]) for kind in files)]
    for kind in kinds:
        random.shuffle(kind)
    while any(kinds):
        yield from (kind.pop() for kind in kinds if kind)


def tokenizer_of(repository: str) -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))


def sentences(random: np.random.Generator, _models: Path) -> Iterator[Arrays]:
    tokenizer = tokenizer_of("Xenova/all-MiniLM-L6-v2")
    tokenizer.enable_truncation(128)
    for passage in passages(random):
        ids = np.array([tokenizer.encode(passage).ids], np.int64)
        yield {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }


def decoder_inputs(ids: list[int], begin: int, end: int, cache: Arrays) -> Arrays:
    return cache | {
        "input_ids": np.array([ids[begin:end]], np.int64),
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(begin, end, dtype=np.int64)[None],
    }


def decoder_steps(random: np.random.Generator, models: Path) -> Iterator[Arrays]:
    """One token after the cache of 16 to 128 before it; every fourth is a prompt of 32."""
    tokenizer = tokenizer_of("distilbert/distilgpt2")
    session = onnxruntime.InferenceSession(models / "distilgpt2.dynamo.onnx")
    past = [tensor.name for tensor in session.get_inputs() if tensor.name.startswith("past.")]
    present = [name.replace("past.", "present.") for name in past]
    empty = dict.fromkeys(past, np.zeros((1, 12, 0, 64), np.float32))
    for index, passage in enumerate(passages(random)):
        ids = tokenizer.encode(passage).ids
        if index % 4 == 3:
            yield decoder_inputs(ids, 0, 32, empty)
            continue
        length = int(random.integers(16, 129))
        cache = session.run(present, decoder_inputs(ids, 0, length, empty))
        yield decoder_inputs(ids, length, length + 1, dict(zip(past, cache, strict=True)))


SAMPLERS: dict[str, Callable[[np.random.Generator, Path], Iterator[Arrays]]] = {
    "resnet50": crops,
    "minilm": sentences,
    "distilgpt2": decoder_steps,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that export_models.py filled")
    models = parser.parse_args().models
    for model, sampler in SAMPLERS.items():
        folder = models / "samples" / model
        if (folder / NAMES[-1]).exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        samples = sampler(np.random.default_rng(0), models)
        for name in NAMES:
            np.savez(folder / "part.npz", allow_pickle=False, **next(samples))
            (folder / "part.npz").rename(folder / name)
        print("Wrote", folder, flush=True)


if __name__ == "__main__":
    main()
