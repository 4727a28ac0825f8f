"""Modules and options, in the form that the server takes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Module = str | bytes | os.PathLike[str]
"""A file's path, or a module's text or bitcode. A `str` is a path unless it has a line break."""
Target = int | str
"""A GPU, such as `80`, `"90a"` or `"sm_90a"`."""


class Options(TypedDict, total=False):
    """How a module is linked, optimised and validated. Each is the command line's option of the same name."""

    passes: str
    link: Sequence[Module]
    dialect: Literal["llvm", "cuda", "nvvm", "triton"]
    include: Sequence[Path]
    define: Sequence[str]
    relocatable: bool
    with_: Sequence[str]
    without: Sequence[str]
    validate: Literal["ptx", "sass", False]
    validate_depth: int


class BackEnd(TypedDict, total=False):
    """The options of a back end that runs alone, on a module that its compiler has already optimised."""

    ptx: str
    """The newest PTX version that the output may have, such as `"8.6"`."""
    fuses: bool
    """Whether any multiplication and addition may be fused."""
    llvm_options: list[str]


def flag(name: str, value: object) -> list[str]:
    """An option as words of the command line. A list repeats it, and `None` leaves it out."""
    if value is None or value is False:
        return []
    if value is True:
        return [name]
    return [f"{name}={each}" for each in listed(value)]


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def encode_module(name: str, module: Module, blobs: list[bytes]) -> dict[str, Any]:
    """`name` is for a module in memory. A path is made absolute, since the server has its own working directory."""
    if isinstance(module, os.PathLike) or (isinstance(module, str) and "\n" not in module):
        return {"file": os.path.abspath(module)}
    blobs.append(module.encode() if isinstance(module, str) else bytes(memoryview(module)))
    return {"blob": {"name": name, "index": len(blobs) - 1}}


def encode_how(toolchain: str | None, options: Mapping[str, Any], blobs: list[bytes]) -> dict[str, Any]:
    words: list[str] = []
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option `{name}`; the options are {', '.join(Options.__annotations__)}")
        if name == "validate" and value is False:
            words.append("--no-validate")
        elif name == "include":
            words += flag("-I", map(os.path.abspath, listed(value)))
        elif name == "define":
            words += flag("-D", value)
        elif name != "link":
            words += flag("--" + name.rstrip("_").replace("_", "-"), value)
    libraries = enumerate(listed(options.get("link", ())), 1)
    link = [encode_module(f"library {number}", library, blobs) for number, library in libraries]
    return {"toolchain": toolchain, "options": words, "link": link}
