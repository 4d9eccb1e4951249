"""Builds, trains, serves and debugs models on ragged, sparse data. The guide is docs/python.md."""

from . import init, layers, losses, metrics, ops, optim, schedules, testing
from ._core import Error, Op, RowAccount
from ._core import version as __version__
from .commands import diff, record, verify
from .data import Dataset
from .fitting import Epoch, History, Step, Stop
from .model import Model, load
from .plugins import load_ops
from .program import Program
from .runtime import Executor, Scope, allow_files
from .slots import Slot
from .sources import constant, input, parameter
from .values import LoD, SelectedRows, Tensor, ragged
from .var import Var

__all__ = [
    "Dataset",
    "Epoch",
    "Error",
    "Executor",
    "History",
    "LoD",
    "Model",
    "Op",
    "Program",
    "RowAccount",
    "Scope",
    "SelectedRows",
    "Slot",
    "Step",
    "Stop",
    "Tensor",
    "Var",
    "__version__",
    "allow_files",
    "constant",
    "diff",
    "init",
    "input",
    "layers",
    "load",
    "load_ops",
    "losses",
    "metrics",
    "ops",
    "optim",
    "parameter",
    "ragged",
    "record",
    "schedules",
    "testing",
    "verify",
]
