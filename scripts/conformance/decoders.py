"""Fixtures of the com.microsoft operators that decoders are built from."""

from functools import partial
from typing import Any

import numpy as np
from bundle import Bundle

DOMAIN = "com.microsoft"
HEADS, KEY_HEADS, SIZE = 4, 2, 16


def angles(b: Bundle, pairs: int) -> list[str]:
    table = b.random.uniform(0, 6, (12, pairs)).astype(np.float32)
    return [b.constant(np.cos(table)), b.constant(np.sin(table))]


def grouped_queries() -> Bundle:
    b = Bundle(20)
    whole, half = angles(b, SIZE // 2), angles(b, SIZE // 2)

    def add(
        length: int, past: int | None, totals: list[int], *later: str, **attributes: Any
    ) -> None:
        batch, packed = len(totals), attributes.pop("packed", False)
        counts = [HEADS + 2 * KEY_HEADS, 0, 0] if packed else [HEADS, KEY_HEADS, KEY_HEADS]
        inputs = [b.given(b.data([batch, length, n * SIZE])) if n else "" for n in counts]
        for _ in range(2):
            shape = [batch, KEY_HEADS, past or 0, SIZE]
            inputs.append("" if past is None else b.given(b.data(shape), free=[2]))
        inputs += [
            b.given(np.array(totals) - 1, np.int32),
            b.constant(max(totals), np.int32),
            *later,
        ]
        attributes |= {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "domain": DOMAIN}
        b.add("GroupQueryAttention", inputs, 3, **attributes)

    add(3, None, [3, 2])
    add(3, 0, [3], *whole, do_rotary=1, packed=True)
    add(1, 4, [5, 3], *whole, do_rotary=1, rotary_interleaved=1, scale=0.5)
    add(3, 4, [7], local_window_size=2, softcap=0.25)
    add(1, 7, [4], *half, b.given([[9]]), do_rotary=1, packed=True)
    add(2, 0, [2, 2], *half, b.given([[3, 7], [5, 1]]), do_rotary=1)
    add(2, 2, [4], "", "", "", b.given(b.data([1, HEADS, 2, 4])), softcap=0.5)
    add(2, 2, [4], smooth_softmax=1)
    add(1, 2, [3], "", "", "", "", b.constant(b.data([HEADS])))
    add(2, 2, [4], causal=0)
    return b


def multi_head() -> Bundle:
    b = Bundle(21)
    add = partial(b.add, "MultiHeadAttention", domain=DOMAIN, num_heads=2)
    q = b.given(b.data([2, 3, 8]))
    k, v, own_k, own_v = (b.given(b.data([2, n, 8])) for n in (5, 5, 3, 3))
    pasts = [b.given(b.data([2, 2, 2, 4])) for _ in range(2)]
    bias, score_bias = b.constant(b.data([24])), b.given(b.data([1, 2, 3, 5]))
    masks = [b.given(b.random.integers(0, 2, shape), np.int32) for shape in ([2, 5], [2, 3, 5])]
    add([q, k, v, bias], 3)
    add([q, k, b.given(b.data([2, 5, 4]))], scale=0.3)
    add([q, k, v, "", b.given([4, 2], np.int32), score_bias])
    add([q, k, v, "", masks[0]], mask_filter_value=-2.0)
    add([q, k, v, "", masks[1], score_bias], 4)
    add([q, own_k, own_v], unidirectional=1)
    add([q, k, v], unidirectional=1)
    add([b.given(b.data([2, 1, 8])), k, v], unidirectional=1)
    add([q, own_k, own_v, bias, masks[0], "", *pasts], 3, unidirectional=1)
    add([q, *(b.given(b.data([2, 2, 5, 4])) for _ in range(2)), bias])

    rotate = partial(b.add, "RotaryEmbedding", domain=DOMAIN)
    packed, apart = b.given(b.data([2, 3, 16]), free=[1]), b.given(b.data([2, 2, 3, 8]))
    places, first = b.given([[0, 5, 11], [3, 2, 2]]), b.given([4])
    whole, half = angles(b, 4), angles(b, 2)
    for interleaved in range(2):
        rotate([packed, places, *whole], interleaved=interleaved)
        rotate([apart, first, *whole], interleaved=interleaved)
        rotate([packed, first, *half], interleaved=interleaved, num_heads=2, rotary_embedding_dim=4)
    return b


def bundles() -> dict[str, Bundle]:
    return {"grouped_queries": grouped_queries(), "multi_head": multi_head()}
