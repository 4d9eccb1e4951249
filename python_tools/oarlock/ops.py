"""Every registered op, a plug-in's too, as a function: `help(oarlock.ops.relu)`.

Inputs come in order, or by slot (`X=`); attributes come by name (`lambda_` for `lambda`). A function
returns the op's main output, and the others are in its `.outputs`. `name=` names the main output.
`outputs=` maps a slot to a variable to overwrite or, for a list, to their number.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _core
from .declarations import declaration_of

if TYPE_CHECKING:
    from .var import Var


def call(type: str, /, *values: Any, **rest: Any) -> Var:
    """Adds an op by its type, as its function does."""
    made: Var = declaration_of(type).append(*values, **rest)
    return made


def __getattr__(type: str) -> Callable[..., Any]:
    return _function(type)


@functools.cache
def _function(type: str) -> Callable[..., Any]:
    declaration = declaration_of(type)

    def function(*values: Any, **rest: Any) -> Any:
        return declaration.append(*values, **rest)

    function.__name__ = function.__qualname__ = type
    function.__doc__ = declaration.help()
    function.__dict__["__signature__"] = declaration.signature()
    return function


def __dir__() -> list[str]:
    return _core.op_types()
