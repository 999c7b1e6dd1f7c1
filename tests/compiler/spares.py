"""Compiles two layers with a free batch and no flag, and compares every size with NumPy."""

import json
from pathlib import Path

import numpy as np
from outliers import compile_graph, rand

# Wide enough for a tile of few rows to span panels, with a part of one left over.
u, v = rand(70, 203), rand(203, 37)
model = compile_graph("h = MatMul(x, u) y = MatMul(h, v)", {"x": "[n,70]"}, ["y"], {"u": u, "v": v})
for rows in [*range(30), 77, 400]:
    x = rand(rows, 70)
    np.testing.assert_allclose(model(x)["y"], x.astype("f8") @ u @ v, 1e-4, 2e-3)

manifest = json.loads(Path("out/manifest.json").read_text())
assert len(manifest["kernels"]) == 2 and len(manifest["spares"]) >= 8
assert manifest["weights_bytes"] < 2 * (u.nbytes + v.nbytes), "the sizes share no packing"
