"""Optimizers, for `Model.minimize`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import init, ops
from ._core import Error
from .declarations import declaration_of
from .program import Program
from .schedules import Schedule
from .sources import parameter
from .var import Var, name_of

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Ftrl", "Lamb", "Momentum", "Optimizer", "RMSProp"]

_STATISTICS = ("BatchSize", "BatchSum", "BatchSquareSum")
_STATISTICS_DECAY = 0.9999999


class Optimizer:
    """Any op that the registry declares as an optimizer, with its attributes in `attrs`.

    learning_rate: a number, or a schedule.
    parameters: those that it trains; by default all that no other optimizer names.
    l1, l2: regularizers, which add l1 * sign(w) + l2 * w to the gradient, after clipping.
    clip_value: keeps each value of a gradient within this size.
    clip_norm: scales the gradients down together, so that their norm is at most this.
    """

    def __init__(
        self,
        type: str,
        learning_rate: float | Schedule,
        attrs: dict[str, Any] | None = None,
        *,
        parameters: Sequence[Var | str] | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        clip_value: float | None = None,
        clip_norm: float | None = None,
    ) -> None:
        if not callable(learning_rate) and not learning_rate >= 0:
            raise Error(f"the learning rate cannot be {learning_rate}")
        if min(l1, l2) < 0 or any(limit is not None and limit <= 0 for limit in (clip_value, clip_norm)):
            raise Error("l1 and l2 cannot be negative, and clip_value and clip_norm must be positive")
        self.type, self.learning_rate = type, learning_rate
        self.attrs = declaration_of(type).convert_attrs(attrs or {})
        listed = [parameters] if isinstance(parameters, Var | str) else parameters
        self.parameters = None if listed is None else [name_of(var) for var in listed]
        self.l1, self.l2, self.clip_value, self.clip_norm = l1, l2, clip_value, clip_norm
        self._first_state: dict[str, float] = {}  # by slot, where that is not 0

    def _rate(self, program: Program) -> Var:
        name = "learning_rate" if "learning_rate" not in program else program._unique("learning_rate")
        if not callable(self.learning_rate):
            return parameter(name, 1, float(self.learning_rate), trainable=False)
        steps = parameter(f"{name}.steps", 1, 0, dtype="int64", trainable=False)
        rate = ops.call("assign", self.learning_rate(steps.astype("float32")), name=name)
        ops.call("increment", steps, step=1, outputs={"Out": steps})
        return rate

    def _clip(self, grads: dict[str, Var]) -> dict[str, Var]:
        if self.clip_value is None and self.clip_norm is None:
            return grads
        grads = {
            name: ops.call("merge_selected_rows", grad) if grad._desc.sparse else grad
            for name, grad in grads.items()
        }
        if self.clip_value is not None:
            grads = {
                name: ops.call("clip", grad, min=-self.clip_value, max=self.clip_value)
                for name, grad in grads.items()
            }
        if self.clip_norm is not None:
            norm = ops.call(
                "sqrt",
                ops.call(
                    "sum", [ops.call("squared_l2_norm", grad).astype("float32") for grad in grads.values()]
                ),
            )
            share = self.clip_norm / ops.call("clip", norm, min=self.clip_norm)
            grads = {name: ops.call("scale", grad, ScaleTensor=share) for name, grad in grads.items()}
        return grads

    def _regularize(self, weights: Var, grad: Var) -> Var:
        terms = [weights * self.l2] if self.l2 else []
        terms += [ops.call("sign", weights) * self.l1] if self.l1 else []
        return ops.call("sum", [grad, *terms]) if terms else grad

    def _append(self, program: Program, grads: dict[str, Var]) -> None:
        rate = self._rate(program)
        names = {name: self._regularize(program[name], grad).name for name, grad in self._clip(grads).items()}
        program._native.append_updates(program.startup._native, names, self.type, self.attrs, rate.name)
        with program.startup as startup:
            for op in program.ops[-len(names) :]:
                for slot, value in self._first_state.items():
                    init.constant(value)(startup[op.inputs[slot][0]])

    def __repr__(self) -> str:
        return f"<Optimizer {self.type}, at rate {self.learning_rate}, {self.attrs}>"


class SGD(Optimizer):
    def __init__(self, learning_rate: float | Schedule, **options: Any) -> None:
        super().__init__("sgd", learning_rate, **options)


class Momentum(Optimizer):
    def __init__(
        self,
        learning_rate: float | Schedule,
        momentum: float = 0.9,
        *,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        super().__init__("momentum", learning_rate, {"mu": momentum, "use_nesterov": nesterov}, **options)


class Adagrad(Optimizer):
    """`start` is the first value of the sums of squares."""

    def __init__(
        self, learning_rate: float | Schedule, *, epsilon: float = 1e-6, start: float = 0.0, **options: Any
    ) -> None:
        super().__init__("adagrad", learning_rate, {"epsilon": epsilon}, **options)
        self._first_state = {"Moment": start} if start else {}


class Adam(Optimizer):
    """With `lazy`, a step moves only the batch's rows of an embedding: much faster for a tall one."""

    def __init__(
        self,
        learning_rate: float | Schedule = 0.001,
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            "adam",
            learning_rate,
            {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "lazy_mode": lazy},
            **options,
        )


class AdamW(Adam):
    def __init__(
        self, learning_rate: float | Schedule = 0.001, *, weight_decay: float = 0.01, **options: Any
    ) -> None:
        super().__init__(learning_rate, **options)
        self.type = "adamw"
        self.attrs |= {"with_decay": True, "coeff": float(weight_decay)}


class RMSProp(Optimizer):
    def __init__(
        self,
        learning_rate: float | Schedule,
        *,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(
            "rmsprop",
            learning_rate,
            {"decay": decay, "epsilon": epsilon, "momentum": momentum, "centered": centered},
            **options,
        )


class Adadelta(Optimizer):
    def __init__(
        self,
        learning_rate: float | Schedule = 1.0,
        *,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        **options: Any,
    ) -> None:
        super().__init__("adadelta", learning_rate, {"rho": rho, "epsilon": epsilon}, **options)


class Ftrl(Optimizer):
    """`l1` and `l2` are part of its rule, which sets weights with little evidence to exactly 0."""

    def __init__(
        self,
        learning_rate: float | Schedule,
        *,
        l1: float = 0.0,
        l2: float = 0.0,
        power: float = -0.5,
        **options: Any,
    ) -> None:
        super().__init__("ftrl", learning_rate, {"l1": l1, "l2": l2, "lr_power": power}, **options)


class Lamb(Optimizer):
    def __init__(
        self,
        learning_rate: float | Schedule = 0.001,
        *,
        weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        **options: Any,
    ) -> None:
        super().__init__(
            "lamb",
            learning_rate,
            {"weight_decay": weight_decay, "beta1": beta1, "beta2": beta2, "epsilon": epsilon},
            **options,
        )


def _share_out(known: list[str], optimizers: Sequence[Optimizer]) -> list[list[str]]:
    """The parameters of each optimizer."""
    named = [name for optimizer in optimizers for name in optimizer.parameters or []]
    for name in named:
        if name not in known:
            raise Error(f'"{name}" is not a parameter that can be trained; those are {", ".join(known)}')
    if len(set(named)) < len(named) or sum(optimizer.parameters is None for optimizer in optimizers) > 1:
        raise Error("a parameter can have only one optimizer; give each but one its `parameters`")
    rest = [name for name in known if name not in named]
    return [rest if optimizer.parameters is None else optimizer.parameters for optimizer in optimizers]


def training_program(forward: Program, loss: str, optimizers: Sequence[Optimizer]) -> Program:
    """A copy of the program, with the gradient of the loss and the updates."""
    with forward.copy() as program:
        known = list(program.parameters)
        # The gradients of these are increments.
        statistics = [
            op.inputs[slot][0] for op in program.ops if op.type == "data_norm" for slot in _STATISTICS
        ]
        statistics = [name for name in known if name in statistics]
        shares = _share_out([name for name in known if name not in statistics], optimizers)
        trained = [name for share in shares for name in share]
        grads = program.append_backward(loss, trained + statistics) if trained else {}
        program._begin_updates()
        for optimizer, share in zip(optimizers, shares, strict=True):
            if not grads.keys() & share:
                raise Error(f"the loss depends on no parameter of {optimizer}")
            optimizer._append(program, {name: grads[name] for name in share if name in grads})
        for name in (name for name in statistics if name in grads):
            ops.call("sum", [program[name] * _STATISTICS_DECAY, grads[name]], outputs={"Out": program[name]})
    return program
