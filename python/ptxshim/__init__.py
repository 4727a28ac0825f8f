"""Compiles LLVM IR to PTX that is right or refused, and runs kernels with no GPU.

The functions `lower`, `check`, `validate` and `launch` are those of one shared `Session`.
"""

from ._arguments import Argument
from ._options import BackEnd, Module, Options, Target
from ._results import Checked, Defect, Error, Finding, Launched, LaunchFailed, Lowered, Refused, Validated
from ._session import Session

__all__ = [
    "Argument",
    "BackEnd",
    "Checked",
    "Defect",
    "Error",
    "Finding",
    "LaunchFailed",
    "Launched",
    "Lowered",
    "Module",
    "Options",
    "Refused",
    "Session",
    "Target",
    "Validated",
    "check",
    "launch",
    "lower",
    "validate",
]

_shared = Session()
lower = _shared.lower
check = _shared.check
validate = _shared.validate
launch = _shared.launch
