"""Tune, compile, check and time a formula, layers and a whole network, showing each command."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from network import Array, convolve, write_network

TOLERANCE = 1e-4


def layer_reference(workload: str, x: Array, w: Array, bias: Array | None = None) -> Array:
    """What NumPy makes of a line of layers.txt."""
    op, *pairs = workload.split()
    keys = dict(pair.split("=") for pair in pairs)
    if op == "conv2d":
        stride, pad, groups = keys.get("stride", 1), keys.get("pad", 0), keys.get("groups", 1)
        y = convolve(x, w, int(stride), int(pad), int(groups))
    else:
        y = x @ (w.T if op == "dense" else w)
    least, most = {"none": (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6)}[
        keys.get("act", "none")
    ]
    return np.asarray(np.clip(y if bias is None else y + bias, least, most))


def cost_volume(a: Array, b: Array) -> Array:
    """What NumPy makes of formulas/cost_volume.formula."""
    windows = np.lib.stride_tricks.sliding_window_view(b, a.shape[1:], axis=(1, 2))
    return np.asarray(np.einsum("cij,crsij->rsij", a, windows))


class Demo:
    def __init__(self, hone: str, folder: Path) -> None:
        self.command, self.folder = str(Path(shutil.which(hone) or hone).resolve()), folder

    def hone(self, *arguments: str, shown: bool = True) -> None:
        if shown:
            print("\n$ hone", shlex.join(arguments), flush=True)
        sink = None if shown else subprocess.PIPE
        command = [self.command, *arguments]
        result = subprocess.run(command, cwd=self.folder, stdout=sink, stderr=sink, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr or result.returncode)

    def check(self, what: str, expected: Array) -> None:
        found = np.load(self.folder / "y.npy")
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        print(f"Relative error against NumPy {error:.1e}: {what}", flush=True)
        if found.shape != expected.shape or not error <= TOLERANCE:
            sys.exit("That result is wrong.")

    def run_at_random(self, compiled: str) -> dict[str, Array]:
        """Leaves the output in y.npy, and returns the inputs in double precision."""
        manifest = json.loads((self.folder / compiled / "manifest.json").read_text())
        random = np.random.default_rng(0)
        inputs = {
            port["name"]: random.standard_normal(port["shape"], np.float32)
            for port in manifest["inputs"]
        }
        np.savez(self.folder / "inputs.npz", **inputs)
        self.hone("run", compiled, "--inputs", "inputs.npz", "-o", "y.npy", shown=False)
        return {name: array.astype(float) for name, array in inputs.items()}

    def check_layer(self, workload: str) -> None:
        self.hone("compile", workload, "-o", "layer", "--db", "hone.db", shown=False)
        self.check(workload, layer_reference(workload, **self.run_at_random("layer")))

    def formula(self, budget: list[str]) -> None:
        name = "cost_volume.formula"
        shutil.copyfile(Path(__file__).with_name("formulas") / name, self.folder / name)
        print(f"$ cat {name}\n{(self.folder / name).read_text()}", end="")
        self.hone("tune", name, *budget, "--db", "hone.db")
        self.hone("explain", name, "--db", "hone.db")
        self.hone("compile", name, "-o", "formula", "--db", "hone.db")
        self.check(name, cost_volume(**self.run_at_random("formula")))

    def layers(self, file: Path, budget: list[str]) -> None:
        shutil.copyfile(file, self.folder / "layers.txt")
        self.hone("tune", "layers.txt", *budget, "--db", "hone.db")
        self.hone("compile", "layers.txt", "-o", "layers", "--db", "hone.db")
        self.hone("bench", "layers", "--time", "0.5s")
        print()
        for line in file.read_text().splitlines():
            if workload := line.partition("#")[0].strip():
                self.check_layer(workload)

    def network(self, blocks: int, budget: list[str]) -> None:
        write_network(self.folder, blocks)
        print(f"\nnetwork.onnx is ResNet-{6 * blocks + 2}, with random weights.")
        self.hone("tune", "network.onnx", *budget, "--db", "hone.db")
        self.hone("compile", "network.onnx", "-o", "network", "--db", "hone.db")
        self.hone("run", "network", "-i", "x=image.npy", "-o", "y.npy")
        self.check("network.onnx", np.load(self.folder / "expected.npy"))
        self.hone("bench", "network", "--profile", "--time", "0.5s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where everything is written")
    parser.add_argument("--hone", default="hone")
    parser.add_argument("--layers", type=Path, default=Path(__file__).with_name("layers.txt"))
    parser.add_argument("--blocks", type=int, default=3, help="the depth of the network")
    parser.add_argument("--budget", default="--time 20s", help="the limit on each tuning job")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    demo = Demo(arguments.hone, arguments.folder)
    demo.formula(arguments.budget.split())
    demo.layers(arguments.layers, arguments.budget.split())
    demo.network(arguments.blocks, arguments.budget.split())
    print(f"\nThe records and the compiled folders are in {arguments.folder}.")


if __name__ == "__main__":
    main()
