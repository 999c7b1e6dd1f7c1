"""The files of `make bench-published`, and the work that each is timed on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from models import Once, fixed_shapes, sentence
from runtimes import Arrays, Job, Run, relative_error

STEPS = 16
SHORT, MIDDLE, LONG = 32, 128, 1024
SMOLLM_CACHES = [
    f"past_key_values.{layer}.{part}" for layer in range(30) for part in ("key", "value")
]
# Plain letters are phonemes too, so this needs no phonemiser.
PHONEMES = "helo from a smol model on wan kor."
PIPER_IDS = {" ": 3, ".": 10} | {c: 14 + i for i, c in enumerate("abcdefhijklmnopqrstuvwxyz")}
KOKORO_IDS = {" ": 16, ".": 4} | {c: 43 + i for i, c in enumerate(ascii_lowercase)}


@dataclass
class Generate:
    """Greedy decoding after a prompt, each step taking the last one's cache as it is returned.

    Every turn starts again from the prompt. The step that does so is not timed, since a
    generation loop never goes back.
    """

    prompt: Arrays  # the inputs of the first step
    state: Arrays = field(default_factory=dict)  # those of the next
    after_prompt: Arrays = field(default_factory=dict)
    first_logits: Arrays = field(default_factory=dict)

    def step(self, run: Run, inputs: Arrays) -> Arrays:
        """Moves the state on, and returns the logits of the last position."""
        outputs = run(inputs)
        logits = outputs["logits"][:, -1:]
        self.state = inputs | {"input_ids": logits.argmax(2)}
        for name, cache in outputs.items():
            if name.startswith("present.") and ".encoder." not in name:
                self.state[name.replace("present", "past_key_values")] = cache
        if "attention_mask" in inputs:
            self.state["attention_mask"] = np.ones((1, inputs["attention_mask"].size + 1), np.int64)
        if "position_ids" in inputs:
            self.state["position_ids"] = inputs["position_ids"][:, -1:] + 1
        return {"logits": logits}

    def start(self, run: Run) -> None:
        self.step(run, self.prompt)
        self.after_prompt = self.state

    def rewind(self, run: Run) -> None:
        self.state = {}
        self.first_logits = self.step(run, self.after_prompt)

    def __call__(self, run: Run) -> Arrays:
        """The logits are from before the runtimes' tokens can part."""
        tokens = [self.after_prompt["input_ids"], self.state["input_ids"]]
        for _ in range(STEPS):
            self.step(run, self.state)
            tokens.append(self.state["input_ids"])
        return self.first_logits | {"tokens": np.concatenate(tokens, None)}


class Prompt(Once):
    def __call__(self, run: Run) -> Arrays:
        return {"logits": run(self.inputs)["logits"]}


@dataclass
class Race:
    title: str
    job: Job
    goal: float  # the ratio to the faster peer that hone aims for
    streams_weights: bool = False
    llama_options: list[str] = field(default_factory=list)  # the same work for llama-bench

    @property
    def steps(self) -> int:
        return STEPS if isinstance(self.job, Generate) else 1


@dataclass
class Case:
    flags: list[str]  # the sizes that hone is told
    races: list[Race]
    tolerance: float | None  # of the error against ONNX Runtime; None only reports it
    fixed: Arrays = field(default_factory=dict)  # inputs whose shapes the peers are told too
    gguf: str = ""


def dims(**sizes: object) -> list[str]:
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def smollm(folder: Path, gguf: str, tolerance: float, genai: bool = False) -> Case:
    text = np.load(folder / "smollm-prompt.npy")

    def prompt(length: int) -> Arrays:
        inputs = {
            "input_ids": text[None, :length],
            "attention_mask": np.ones((1, length), np.int64),
        }
        if not genai:
            inputs["position_ids"] = np.arange(length)[None]
        return inputs | {name: np.zeros((1, 3, 0, 64), np.float32) for name in SMOLLM_CACHES}

    races = [
        Race(
            f"a token after {length}",
            Generate(prompt(length)),
            goal=1.8 if gguf == "f16" else 1.3,
            streams_weights=True,
            llama_options=["-p", "0", "-n", str(STEPS), "-d", str(length)],
        )
        for length in (SHORT, LONG)
    ]
    options = ["-p", str(MIDDLE), "-n", "0"]
    races.append(Race(f"a prompt of {MIDDLE}", Prompt(prompt(MIDDLE)), 1, llama_options=options))
    flags = dims(
        batch_size=1, sequence_length=f"1,{MIDDLE}", past_sequence_length=f"{SHORT},{LONG}"
    )
    flags += dims(kv_cache_dim=64) if genai else []
    return Case(flags, races, tolerance, gguf=f"smollm-{gguf}.gguf")


def minilm(_: Path, tolerance: float) -> Case:
    inputs = sentence(MIDDLE)
    race = Race(f"{MIDDLE} tokens", Once(inputs), 1.1)
    return Case(fixed_shapes(inputs), [race], tolerance, fixed=inputs)


def minilm_int8(folder: Path) -> Case:
    """One activation that rounds the other way changes all later ones. So the limit follows from
    how far ONNX Runtime is from itself, with its optimiser off."""
    import onnxruntime

    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    sessions = [
        onnxruntime.InferenceSession(folder / "minilm-int8.onnx", each) for each in (plain, None)
    ]
    first, second = ({"y": session.run(None, sentence(MIDDLE))[0]} for session in sessions)
    return minilm(folder, max(1.25 * relative_error(first, second), 0.1))


def piper(_: Path) -> Case:
    ids = np.array([[1, 0, *(each for c in PHONEMES for each in (PIPER_IDS[c], 0)), 2]])
    noiseless = np.array([0, 1, 0], np.float32)
    inputs = {"input": ids, "input_lengths": np.array([ids.size]), "scales": noiseless}
    return Case([], [Race("a sentence", Once(inputs), 1.2)], 1e-3)


def kokoro(_: Path) -> Case:
    """The phase of a bin whose imaginary part is 0 turns on rounding, so waveforms differ."""
    inputs = {
        "input_ids": np.array([[0, *(KOKORO_IDS[c] for c in PHONEMES), 0]]),
        "style": 0.1 * np.random.default_rng(0).standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }
    return Case([], [Race("a sentence", Once(inputs), 1.2)], None)


def whisper_encoder(folder: Path) -> Case:
    inputs = {"input_features": np.load(folder / "whisper-state.npz")["input_features"]}
    return Case([], [Race("30 s of sound", Once(inputs), 1.2)], 1e-4)


def whisper_decoder(folder: Path, merged: bool) -> Case:
    inputs = dict(np.load(folder / "whisper-state.npz"))
    del inputs["input_features"]
    if merged:
        inputs["use_cache_branch"] = np.array([True])
    else:
        del inputs["encoder_hidden_states"]
    flags = dims(
        decoder_sequence_length=1, past_decoder_sequence_length=STEPS, encoder_sequence_length=1500
    )
    return Case(flags, [Race("a token", Generate(inputs), 1.2)], 1e-4)


# A limit of 0.1 is for files that ask for activations to be rounded to 8 bits.
CASES: dict[str, Callable[[Path], Case]] = {
    "smollm": partial(smollm, gguf="f16", tolerance=1e-4),
    "smollm-q8": partial(smollm, gguf="q8_0", tolerance=1e-4),
    "smollm-q4": partial(smollm, gguf="q4_0", tolerance=1e-4),
    "smollm-q4-rounding": partial(smollm, gguf="q4_0", tolerance=0.1),
    "minilm-f16": partial(minilm, tolerance=1e-2),
    "minilm-int8": minilm_int8,
    "minilm-q4": partial(minilm, tolerance=1e-4),
    "minilm-q4-rounding": partial(minilm, tolerance=0.1),
    "minilm-optimized": partial(minilm, tolerance=1e-4),
    "piper": piper,
    "kokoro": kokoro,
    "kokoro-int8": kokoro,
    "whisper-encoder": whisper_encoder,
    "whisper-decoder": partial(whisper_decoder, merged=False),
    "whisper-decoder-merged": partial(whisper_decoder, merged=True),
    "smollm-genai": partial(smollm, gguf="f16", tolerance=1e-4, genai=True),
    "smollm-genai-q4": partial(smollm, gguf="q4_0", tolerance=0.1, genai=True),
}
