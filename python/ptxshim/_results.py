"""What the calls return and raise."""

from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Finding:
    """Something wrong with a module. `ptxshim explain CODE` describes each code."""

    code: str
    outcome: str
    """`refused`, `mended`, `precaution`, `untested` or `warning`."""
    message: str
    function: str | None
    source: str | None
    """The place as `file:line`, if the module has debug information."""

    @classmethod
    def all_in(cls, report: dict[str, Any]) -> list[Self]:
        return [
            cls(it["code"], it["outcome"], it["message"], it["function"], it["source"]) for it in report["findings"]
        ]


@dataclass(frozen=True)
class Lowered:
    """A module that was compiled and validated."""

    ptx: str = field(repr=False)
    output: bytes = field(repr=False)
    """The module in the format that `emit` asked for."""
    findings: list[Finding]
    notes: list[str]
    report: dict[str, Any] = field(repr=False)
    """What `ptxshim lower --format json` prints, with the counterexamples and validation's coverage."""


@dataclass(frozen=True)
class Checked:
    """What would go wrong with modules as they are. It is true if `ptxshim check` would exit with 0."""

    findings: list[Finding]
    report: dict[str, Any] = field(repr=False)
    """What `ptxshim check --format json` prints."""

    def __bool__(self) -> bool:
        return not (self.report["refused"] or self.report["mended"])


@dataclass(frozen=True)
class Validated:
    """A comparison of IR with PTX. It is true if `ptxshim validate` would exit with 0."""

    findings: list[Finding]
    report: dict[str, Any] = field(repr=False)
    """What `ptxshim validate --format json` prints."""

    def __bool__(self) -> bool:
        return bool(self.report["passed"])


@dataclass(frozen=True)
class Defect:
    """A data race, an access out of bounds, or another fault of a running kernel."""

    kind: str
    message: str
    parties: list[dict[str, Any]] = field(repr=False)
    """The threads involved, each with its `block`, `thread`, `instruction`, `ptx_line` and `source`."""
    address: str | None


@dataclass(frozen=True)
class Launched:
    """What a launch did. The kernel's results are in the arrays that it was given."""

    defects: list[Defect]
    printed: str
    notes: list[str]
    steps: int
    """The number of instructions that all threads together executed."""


class Error(Exception):
    """A call is wrong, a tool is missing, or the machine cannot run a kernel. It is also the base of the others."""


class Refused(Error):
    """The module cannot be compiled right for that toolchain and target."""

    findings: list[Finding]


class LaunchFailed(Error):
    """The kernel has a defect, or did not run to its end."""

    launched: Launched
