"""Runs programs written for ONNX Runtime twice, the second time with hone's session class in its
place. Fails unless the programs' results are the same, and every run of a model agrees."""

import argparse
import bz2
import dataclasses
import gzip
import importlib.metadata
import io
import itertools
import lzma
import math
import sys
import sysconfig
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import hone
import magika
import numpy as np
import onnxruntime
import rapidocr_onnxruntime
from common import warn_if_busy
from PIL import Image, ImageDraw, ImageFont

# Of an element of any output, as a share of the greatest or of 1. In magika's model, whose file is
# model.onnx, a variance cancels, and ONNX Runtime itself is off by over 1e-3 from f64.
MOST_ERROR, MOST_ERRORS = 1e-3, {"model": 1e-2}
ROOT = Path(__file__).resolve().parents[2]
SENTENCES = [
    "The quick brown fox jumps over the lazy dog",
    "Invoice 20417, total $1,349.50",
    "Platform 9 closes at 23:45",
    "KEEP OUT",
    "kernel_size = (3, 3); stride = 2",
    "Sphinx of black quartz, judge my vow!",
]


@dataclasses.dataclass
class Tally:
    """Of one model, over all its runs."""

    opening_seconds: float
    runs: int = 0
    our_seconds: float = 0
    their_seconds: float = 0
    error: float = 0


TALLIES: dict[str, Tally] = {}
TheirSession = onnxruntime.InferenceSession


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def difference(found: Any, wanted: Any) -> float:
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return math.inf
    error = np.abs(found - wanted).max(initial=0) / np.abs(wanted).max(initial=1)
    return float(np.nan_to_num(error, nan=math.inf))


class Session(hone.InferenceSession):
    """Gives hone's answers, and notes how ONNX Runtime's differ."""

    def __init__(self, path: Any, *arguments: Any, **keywords: Any) -> None:
        start = time.perf_counter()
        super().__init__(path, *arguments, **keywords)
        self.tally = TALLIES[Path(path).stem] = Tally(time.perf_counter() - start)
        # Its idle threads would otherwise spin through hone's turn.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.get_session_options().intra_op_num_threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.peer = TheirSession(path, options)

    def run(self, output_names: Any, input_feed: Any, run_options: Any = None) -> Any:
        ours = super().run
        found, our_seconds = timed(lambda: ours(output_names, input_feed, run_options))
        wanted, their_seconds = timed(lambda: self.peer.run(output_names, input_feed, run_options))
        self.tally.runs += 1
        self.tally.our_seconds += our_seconds
        self.tally.their_seconds += their_seconds
        self.tally.error = max(self.tally.error, *map(difference, found, wanted))
        return found


def picture(lines: list[str], size: int, width: int, dark: bool = False) -> Any:
    image = Image.new("RGB", (width, (2 * len(lines) + 1) * size), "#123" if dark else "white")
    for i, line in enumerate(lines):
        place, font = (size // 2 + 7 * i, size // 2 + 2 * size * i), ImageFont.load_default(size)
        ImageDraw.Draw(image).text(place, line, "#fe9" if dark else "black", font)
    return image


def pictures() -> Iterator[Any]:
    for count, size in (1, 12), (2, 18), (6, 24), (14, 16), (3, 64):
        lines = list(itertools.islice(itertools.cycle(SENTENCES), size % 5, size % 5 + count))
        yield picture(lines, size, 24 * size, dark=count % 2 == 0)
    yield picture(SENTENCES, 28, 700).rotate(180)
    yield picture(SENTENCES, 28, 700).rotate(7, expand=True, fillcolor="white")
    yield picture([" ".join(SENTENCES[:3])], 30, 1600)
    yield picture([], 200, 300)


def made_up_files() -> Iterator[bytes]:
    text = "\n".join(SENTENCES * 30).encode()
    yield from (gzip.compress(text, mtime=0), bz2.compress(text), lzma.compress(text), b"", b"hi")
    yield np.random.default_rng(0).bytes(5000)
    for kind in "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "ICO":
        picture(SENTENCES, 20, 400).save(file := io.BytesIO(), kind)
        yield file.getvalue()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.txt"), text)
    yield file.getvalue()
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        tar.add(ROOT / "README.md", "README.md")
    yield file.getvalue()


def found_files() -> list[Path]:
    """A few of each ending, from the project and from Python's installation."""
    folders = [ROOT / name for name in ("docs", "examples", "mk", "scripts", "tests")]
    folders += [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    by_ending: dict[str, list[Path]] = {}
    for path in sorted(paths):
        by_ending.setdefault(path.suffix, []).append(path)
    by_ending.pop(".pyc", None)  # they come and go
    return [path for alike in by_ending.values() for path in alike[:: 1 + len(alike) // 12]]


def identify_files() -> list[Any]:
    program = magika.Magika()
    results = program.identify_paths(found_files())
    results += map(program.identify_bytes, made_up_files())
    return [(result.dl.label, result.output.label) for result in results]


def read_pictures() -> list[Any]:
    program = rapidocr_onnxruntime.RapidOCR()
    results = [program(np.array(image))[0] or [] for image in pictures()]
    return [(box, text) for lines in results for box, text, _ in lines]


def find_speech() -> list[Any]:
    """The model of silero-vad, with its state passed back as the package does with PyTorch."""
    path = importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{path}/silero_vad.onnx", sess_options=options)
    decisions = []
    for rate, window, batch in (16000, 576, 1), (8000, 288, 3):
        state = np.zeros((2, batch, 128), "f4")
        for chunk in np.split(hum(rate, 200 * window, batch), 200, axis=1):
            feed = {"input": chunk, "state": state, "sr": np.array(rate)}
            chance, state = session.run(None, feed)
            decisions.append(tuple(chance.ravel() > 0.5))
    return decisions


def hum(rate: int, length: int, batch: int) -> Any:
    """Bursts of a vowel with a gliding pitch, over noise."""
    seconds = np.arange(length) / rate
    pitch = 130 + 30 * np.sin(5 * seconds) + 40 * np.arange(batch)[:, None]
    phase = 2 * np.pi * pitch.cumsum(1) / rate
    formants = 500 + 200 * np.sin(11 * seconds), 1500 + 500 * np.cos(7 * seconds)
    voice = sum(
        np.sin(k * phase) / (1 + ((k * pitch - formant) / 90) ** 2)
        for k in range(1, 20)
        for formant in formants
    )
    noise = np.random.default_rng(0).normal(0, 0.002, (batch, length))
    return (0.2 * voice * np.sin(4 * seconds).clip(0) + noise).astype("f4")


# What to run, and the name under which it finds the session class.
PROGRAMS: dict[str, tuple[Callable[[], list[Any]], str]] = {
    "magika": (identify_files, "onnxruntime.InferenceSession"),
    "rapidocr": (read_pictures, "rapidocr_onnxruntime.utils.infer_engine.InferenceSession"),
    "silero-vad": (find_speech, "onnxruntime.InferenceSession"),
}


def agrees(name: str) -> bool:
    program, session_class = PROGRAMS[name]
    wanted = program()
    with mock.patch(session_class, Session):
        found = program()
    wrong = [pair for pair in itertools.zip_longest(found, wanted) if pair[0] != pair[1]]
    kinds = len(set(map(repr, wanted)))
    print(
        f"{name}: {len(wrong)} of {len(wanted)} results differ ({kinds} are distinct)", flush=True
    )
    for ours, theirs in wrong:
        print(f"  hone: {ours}; ONNX Runtime: {theirs}")
    return kinds > 1 and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PROGRAMS, action="append", help="run only this program")
    names = parser.parse_args().only or PROGRAMS
    warn_if_busy()
    passed = [agrees(name) for name in names]
    print("\n| Model | Opening, s | Runs | hone, s | ONNX Runtime, s | Speed | Greatest error |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, t in TALLIES.items():
        print(
            f"| {name} | {t.opening_seconds:.2f} | {t.runs} | {t.our_seconds:.3f} "
            f"| {t.their_seconds:.3f} | {t.their_seconds / t.our_seconds:.2f}x | {t.error:.1e} |"
        )
    close = [t.error <= MOST_ERRORS.get(name, MOST_ERROR) for name, t in TALLIES.items()]
    sys.exit(0 if close and all(passed + close) else 1)


if __name__ == "__main__":
    main()
