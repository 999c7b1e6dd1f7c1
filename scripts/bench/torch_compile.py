"""Races torch.compile's backends on pretrained models: hone, and Inductor with freezing.

Each contestant is a whole call from Python under no_grad, in a process that is frozen between its
turns. Eager mode and Inductor get the faster of the contiguous and channels_last layouts. The error
is the largest difference from eager mode, relative to the largest output.
"""

import argparse
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import timm
import torch
import transformers
from common import Hone, make_parser, save
from hone.torch_backend import FallbackWarning, backend
from racing import Contestant, Server, fastest_way, separate_threads
from runtimes import time_in_turn

MOST_ERROR = 1e-4
Case = tuple[torch.nn.Module, tuple[torch.Tensor, ...]]


def image_classifier(name: str) -> Case:
    return timm.create_model(name, pretrained=True), (torch.randn(1, 3, 224, 224),)


def text_encoder(name: str) -> Case:
    tokens, mask = torch.randint(1000, 30000, (1, 128)), (torch.arange(128) < 100).long()[None]
    return transformers.AutoModel.from_pretrained(name), (tokens, mask)


MODELS: dict[str, Callable[[], Case]] = {
    "resnet50": partial(image_classifier, "resnet50.a1_in1k"),
    "mobilenetv2": partial(image_classifier, "mobilenetv2_100.ra_in1k"),
    "distilbert": partial(text_encoder, "distilbert/distilbert-base-uncased"),
}


def load(name: str, layout: torch.memory_format) -> Case:
    torch.manual_seed(0)
    module, inputs = MODELS[name]()
    inputs = tuple(x.contiguous(memory_format=layout) if x.dim() == 4 else x for x in inputs)
    return module.eval().to(memory_format=layout), inputs


def prepare(runtime: str, module: torch.nn.Module, options: dict[str, Any]) -> Any:
    if runtime == "eager":
        return module
    if runtime == "Inductor":
        torch._inductor.config.freezing = True
        return torch.compile(module, dynamic=False)
    return torch.compile(module, backend=backend, dynamic=False, options=options)


class ModuleServer(Server):
    def start(self, runtime: str, name: str, options: dict[str, Any]) -> dict[str, Any]:
        warnings.simplefilter("error", FallbackWarning)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_grad_enabled(False)
        module, inputs = load(name, torch.contiguous_format)
        wanted = module(*inputs)[0]
        ways = {"contiguous": partial(prepare(runtime, module, options), *inputs)}
        start = time.perf_counter()
        ways["contiguous"]()
        first_call = time.perf_counter() - start
        if inputs[0].dim() == 4 and not runtime.startswith("hone"):
            module, inputs = load(name, torch.channels_last)
            ways["channels_last"] = partial(prepare(runtime, module, options), *inputs)
            ways["channels_last"]()
        way = fastest_way(dict(ways))
        self.call = ways[way]
        error = float((ways[way]()[0] - wanted).abs().max() / wanted.abs().max())
        separate_threads()
        return {"layout": way, "error": error, "first_call": first_call}


def race(arguments: argparse.Namespace, name: str, threads: int) -> dict[str, dict[str, Any]]:
    records = Hone(arguments)
    records.use_own_records(f"torch-{name}", threads, afresh=arguments.tune > 0)
    tuning = {"time": f"{arguments.tune}s"} if arguments.tune > 0 else {}
    runtimes: dict[str, dict[str, Any]] = {
        "eager": {},
        "Inductor": {},
        "hone untuned": {"db": records.no_records(), "quiet": True},
        "hone": {"db": records.db, **tuning},
    }
    with ExitStack() as stack:
        workers, results = dict[str, Any](), {}
        for runtime, options in runtimes.items():
            workers[runtime] = stack.enter_context(Contestant(runtime, threads, ModuleServer))
            results[runtime] = workers[runtime].ask("start", runtime, name, options)
        for runtime, seconds in time_in_turn(workers, arguments.time).items():
            results[runtime]["seconds"] = seconds
    return results


def main() -> None:
    arguments = make_parser(__doc__, tune=60, seconds=10).parse_args()
    rows = []
    for name in (name for name in MODELS if re.search(arguments.only, name)):
        for threads in arguments.threads:
            results = race(arguments, name, threads)
            print(f"\n{name}, threads={threads}")
            print(f"{'':14}{'ms':>9}{'speed':>8}{'error':>10}{'first call':>12}  layout")
            for runtime, row in results.items():
                row["speed"] = results["Inductor"]["seconds"] / row["seconds"]
                print(
                    f"{runtime:14}{row['seconds'] * 1e3:9.2f}{row['speed']:8.2f}"
                    f"{row['error']:10.1e}{row['first_call']:10.1f} s  {row['layout']}",
                    flush=True,
                )
                rows.append({"model": name, "threads": threads, "runtime": runtime, **row})
    save(arguments.json, rows)
    ours = [row for row in rows if row["runtime"] == "hone"]
    print(
        f"\nMean speed: {statistics.geometric_mean(row['speed'] for row in ours):.2f} of Inductor's"
    )
    if not all(row["error"] <= MOST_ERROR for row in rows if row["runtime"].startswith("hone")):
        sys.exit(f"An error of hone's is above {MOST_ERROR}.")


if __name__ == "__main__":
    main()
