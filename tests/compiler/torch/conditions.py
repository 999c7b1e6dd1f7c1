"""Prints conditions as PyTorch writes them, each after what Python makes of it at every h and w."""

import math
from types import SimpleNamespace

SIZES = range(24)
CONDITIONS = """\
(w % 8) != 0
(w + ((-1)*h)) != 1
(w // h) > 0
(((h + ((-1)*w)) // 3) % 2) == 0
(h - w) % (-5) < -2
h - w - 2 > 3*w // 4 % 5
3 < h <= w != 9
math.trunc(0.7*torch.sym_float(h)) == 6
math.trunc((h - w) / 4) == -1
math.floor((h - w) / 4) == -1
((math.ceil(w / h)) % 2) == 0
((round(w / 2)) % 2) == 0
round(w / h, 1) > 1.2
round(w / 20, 1)*20 > w
round((h - w) / 200, 2)*200 < h - w
torch.sym_float(math.floor(w / 4)) != (w / 4)
((0.5*torch.sym_float(h - w)) % 2.0) > 1.2
h // 0.1 == 10*h
1e-09*torch.sym_float(w) > 1e-08
torch.sym_float(w) ** (-0.5) < 0.3
torch.sym_float(h - w) ** 0.5 < 3.0
2 ** h > 9*w
-2 ** 2 ** (h % 3) + w > 0
min(torch.sym_float(w), 0.5*torch.sym_float(h), 9) > 3.0
max(w, h, 4) % 3 == 1
abs(w + ((-1)*h)) > 2
w > 10 or h > 10 and w < 3
not (w > 10 and h > 10) and not w % 3
(h % 2 and w or 5) > 6
(h > 5) + (w > 5) == 1
(w & (-1) + w) != 0
h ^ w & 6 | 1 > 9
(h if w < h else (w if w < 20 else 0)) > 10
math.log2(torch.sym_float(w*h)) % 1.0 == 0.0
torch._sym_sqrt(torch.sym_float(w - h)) <= 2.0
math.sin(1.0*torch.sym_float(w)) > math.tanh(h / 30)
h / w < math.inf and True
"""


def holds(condition: str, h: int, w: int) -> bool:
    torch = SimpleNamespace(sym_float=float, _sym_sqrt=math.sqrt)
    try:
        return bool(eval(condition, {"math": math, "torch": torch, "h": h, "w": w}))
    except (ArithmeticError, TypeError, ValueError):
        return False


for text in CONDITIONS.splitlines():
    print("".join(str(int(holds(text, h, w))) for h in SIZES for w in SIZES) + text)
