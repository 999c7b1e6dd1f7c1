"""From a model to something to call."""

from typing import Any

from . import _models, _options
from ._loader import Model

__all__ = ["compile"]


@_options.documented("compile")
def compile(model: object, *, quiet: bool = False, **options: Any) -> Model:
    """Compiles with the best recorded schedules, and opens the result.

    The model is a path, a workload, a hone.formula, an onnx.ModelProto or an ExportedProgram.
    Without `output` it is built in the cache, where any later process finds it.
    """
    return _models.build(model, _options.spell("compile", options), quiet)
