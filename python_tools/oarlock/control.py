"""Branches and loops that are decided when the model runs. Gradients pass through both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from . import _core, ops
from ._core import Error
from .program import Program, current
from .var import Var


def _listed(results: Any, what: str) -> list[Var]:
    group = list(results) if isinstance(results, list | tuple) else [results]
    if not all(isinstance(var, Var) for var in group):
        raise TypeError(f"{what} must be a variable or a list of them, not {results!r}")
    return group


def _require_alike(first: Sequence[Var], second: Sequence[Var], rule: str) -> None:
    if [(var.dtype, len(var.shape)) for var in first] != [(var.dtype, len(var.shape)) for var in second]:
        raise Error(f"{rule} must agree in number, type and rank, but are {first} and {second}")


def _condition(var: Var) -> Var:
    if not isinstance(var, Var) or var.dtype != "bool" or any(size != 1 for size in var.shape):
        raise Error(f"a condition must be a variable of one bool, not {var!r}; ops.where chooses row by row")
    return var


def _like(program: Program, var: Var, shape: Sequence[int]) -> Var:
    desc = _core.VarDesc(var.dtype, list(shape), var.lod_levels, False, True)
    return program._declare(program._unique("branch"), desc, program._block)


def cond(condition: Var, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """What one of the two functions returns. Only the ops that the chosen one adds are run."""
    program = current(_condition(condition))
    outer = program._block
    sides: list[list[Var]] = []
    for test, branch in ((ops.call("logical_not", condition), if_false), (condition, if_true)):
        with program._sub_block() as block:
            results = branch()
            made = _listed(results, "the result of a branch")
            program._block = outer
            sides.append([_like(program, var, var.shape) for var in made])
            program._block = block
            for var, out in zip(made, sides[-1], strict=True):
                ops.call("assign", var, outputs={"Out": out})
        ops.call("conditional_block", test, sub_block=block, is_scalar_condition=True)
    _require_alike(sides[1], sides[0], "the results of the branches")
    chosen, mask = [], condition.astype("int32")
    for no, yes in zip(*sides, strict=True):
        chosen.append(
            _like(program, yes, [a if a == b else -1 for a, b in zip(no.shape, yes.shape, strict=True)])
        )
        ops.call("select_input", [no, yes], mask, outputs={"Out": chosen[-1]})
    return chosen[0] if isinstance(results, Var) else chosen


def while_loop(condition: Callable[..., Var], body: Callable[..., Any], state: Sequence[Var]) -> list[Var]:
    """`while condition(*state): state = body(*state)`. Returns the last state."""
    state = [ops.call("assign", var) for var in _listed(state, "the state")]
    program = current(*state)
    with program:
        going = ops.call("assign", _condition(condition(*state)))
    with program._sub_block() as block:
        results = _listed(body(*state), "the result of the body")
        _require_alike(state, results, "the state and the result of the body")
        # Through copies, since the body may return the state in another order.
        for copy, var in zip([ops.call("assign", result) for result in results], state, strict=True):
            ops.call("assign", copy, outputs={"Out": var})
        ops.call("assign", condition(*state), outputs={"Out": going})
    ops.call("while", going, sub_block=block)
    return state
