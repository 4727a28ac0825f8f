"""Triton compiles through the hook, and its kernels run on the machine."""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice

import ptxshim
import ptxshim.triton


@triton.jit
def softmax(source, target, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(source + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + at, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def product(a, b, c, b_strides, SIZE: tl.constexpr):
    rows, columns = tl.arange(0, SIZE)[:, None], tl.arange(0, SIZE)[None, :]
    right = tl.load(b + rows * b_strides[0] + columns * b_strides[1])
    tl.store(c + rows * SIZE + columns, tl.dot(tl.load(a + rows * SIZE + columns), right))


@triton.jit
def multiply_add(values, factor, addend):
    at = values + tl.arange(0, 128)
    tl.store(at, tl.load(at) * factor + addend)


@triton.jit
def arcsine(values):
    at = values + tl.arange(0, 128)
    tl.store(at, libdevice.asin(tl.load(at)))


@triton.jit
def unknown_instruction(values):
    tl.store(values, tl.inline_asm_elementwise("frobnicate $0;", "=r", [], tl.int32, is_pure=True, pack=1))


@pytest.fixture(autouse=True)
def installed() -> Iterator[None]:
    ptxshim.triton.install()
    yield
    ptxshim.triton.uninstall()


def compile_softmax(capability: int = 80, **options: Any) -> Any:
    signature = {"source": "*fp32", "target": "*fp32", "columns": "i32", "BLOCK": "constexpr"}
    return triton.compile(ASTSource(softmax, signature, {"BLOCK": 128}), GPUTarget("cuda", capability, 32), options)


@pytest.mark.parametrize("capability", [80, 90, 100])
def test_the_cubin_is_what_triton_would_assemble_and_is_made_once(capability: int) -> None:
    with patch("subprocess.run", wraps=subprocess.run) as run:
        kernel = compile_softmax(capability, maxnreg=64)
    assert not [call for call in run.call_args_list if "-o" in call.args[0]]
    assert kernel.name == "softmax" and ".maxnreg 64" in kernel.asm["ptx"]
    backend = triton.compiler.make_backend(kernel.metadata.target)
    theirs = backend.make_cubin(kernel.asm["ptx"], {}, backend.parse_options({}), capability)
    assert machine_code(kernel.asm["cubin"]) == machine_code(theirs)


def machine_code(cubin: bytes) -> str:
    Path("kernel.cubin").write_bytes(cubin)
    return subprocess.check_output([triton.knobs.nvidia.nvdisasm.path, "--print-code", "kernel.cubin"], text=True)


def test_the_ptx_has_tritons_version_and_short_pointers() -> None:
    ptx = compile_softmax(ptx_version=80).asm["ptx"]
    addresses = [line.split("[")[1] for line in ptx.splitlines() if "ld.shared" in line]
    assert ".version 8.0" in ptx and addresses and not any(address.startswith("%rd") for address in addresses)


def test_threads_compile_through_one_hook() -> None:
    with ThreadPoolExecutor(4) as threads:
        kernels = list(threads.map(lambda warps: compile_softmax(num_warps=warps), [1, 2, 4, 8]))
    assert all(f".reqntid {32 << index}" in kernel.asm["ptx"] for index, kernel in enumerate(kernels))


def test_tritons_own_ptx_can_be_validated() -> None:
    ptxshim.triton.uninstall()
    stages = compile_softmax().asm
    assert ptxshim.validate(stages["llir"], stages["ptx"])
    assert not ptxshim.validate(stages["llir"], stages["ptx"].replace("max.f32", "min.f32"))


def test_each_back_end_and_each_setting_has_its_own_cache_key() -> None:
    ours = compile_softmax().hash
    ptxshim.triton.install(validate=False)
    unvalidated = compile_softmax().hash
    ptxshim.triton.install()
    assert compile_softmax().hash == ours
    ptxshim.triton.uninstall()
    assert len({ours, unvalidated, compile_softmax().hash}) == 3


def test_an_earlier_hook_is_still_called(monkeypatch: pytest.MonkeyPatch) -> None:
    seen = []

    def earlier(*arguments: Any) -> tuple[str, str]:
        seen.append(len(arguments))
        return "earlier", "1"

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", earlier)
    ptxshim.triton.install()
    compile_softmax()
    ptxshim.triton.uninstall()
    assert seen == [0, 5] and triton.knobs.runtime.add_stages_inspection_hook is earlier


@pytest.mark.parametrize("fuses", [True, False])
def test_fusion_follows_the_kernels_option(fuses: bool) -> None:
    # The square needs 25 bits, so it is exact only if it is not rounded before the addition.
    values = np.full(128, 4097, np.float32)
    ptxshim.triton.launch(multiply_add, 1, values, 4097.0, -(2.0**24), enable_fp_fusion=fuses)
    assert set(values) == {8193 if fuses else 8192}


def test_an_extern_library_is_linked() -> None:
    values = np.linspace(-1, 1, 128, dtype=np.float32)
    expected = np.arcsin(values)
    ptxshim.triton.launch(arcsine, (1,), values)
    np.testing.assert_allclose(values, expected, rtol=1e-6)


def test_a_kernel_that_cannot_be_compiled_is_refused() -> None:
    with pytest.raises(ptxshim.Refused, match="frobnicate"):
        ptxshim.triton.launch(unknown_instruction, 1, np.zeros(1, np.int32))


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_softmax_runs_on_the_machine(is_ours: bool) -> None:
    if not is_ours:
        ptxshim.triton.uninstall()
    source = np.random.default_rng(0).standard_normal((3, 100), np.float32)
    target = np.zeros_like(source)
    ptxshim.triton.launch(softmax, lambda given: (300 // given["columns"],), source, target, 100, BLOCK=128)
    np.testing.assert_allclose(target, np.exp(source) / np.exp(source).sum(axis=1, keepdims=True), rtol=1e-5)


def test_a_product_of_a_transposed_view_runs_on_the_machine() -> None:
    a, b = np.random.default_rng(0).integers(-4, 4, (2, 16, 16)).astype(np.float16)
    c = np.zeros((16, 16), np.float32)
    ptxshim.triton.launch(product, 1, a, b.T, c, (1, 16), SIZE=16, num_warps=1)
    np.testing.assert_array_equal(c, a @ b.T)


def test_a_missing_mask_is_reported_at_its_line() -> None:
    with pytest.raises(ptxshim.LaunchFailed, match=r"(?s)test_triton\.py:\d+") as failure:
        ptxshim.triton.launch(multiply_add, 1, np.zeros(100, np.float32), 2.0, 3.0)
    defect = failure.value.launched.defects[0]
    assert (defect.kind, defect.address) == ("out-of-bounds", "values+400")
