"""`lower`, `check`, `validate` and `launch`, with nothing installed but the wheel and NumPy."""

from pathlib import Path

import numpy as np
import pytest
from modules import CALLS_ELSEWHERE, HEADER, SPINS, adding

import ptxshim


def test_lower_takes_text_a_file_and_bitcode(tmp_path: Path) -> None:
    (tmp_path / "add.ll").write_text(adding(1234))
    bitcode = ptxshim.lower(adding(1234), 80, emit="bc").output
    for module in (adding(1234), tmp_path / "add.ll", str(tmp_path / "add.ll"), bitcode):
        lowered = ptxshim.lower(module, "sm_90a")
        assert ".target sm_90a" in lowered.ptx and "1234" in lowered.ptx
        assert lowered.report["validation"]["functions_tested"] == 1


def test_a_cubin_is_made_with_the_callers_flags_and_validated() -> None:
    plain = ptxshim.lower(adding(1), 80, emit="cubin")
    slow = ptxshim.lower(adding(1), 80, emit="cubin", ptxas_flags=["-O0"], validate="sass")
    assert plain.output.startswith(b"\x7fELF") and plain.ptx == slow.ptx and plain.output != slow.output
    assert slow.report["validation"]["machine_code"]["functions_tested"] == 1


def test_a_refusal_has_its_findings_and_a_library_removes_it() -> None:
    with pytest.raises(ptxshim.Refused, match="elsewhere") as refusal:
        ptxshim.lower(CALLS_ELSEWHERE, 80)
    assert [finding.code for finding in refusal.value.findings] == ["undefined-function"]
    result = np.zeros(1, np.int32)
    ptxshim.launch(CALLS_ELSEWHERE, result, block=1, link=[HEADER + "define i32 @elsewhere() { ret i32 7 }"])
    assert result[0] == 7


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"module": "missing.ll"}, "missing.ll"),
        ({"sm": "eighty"}, "eighty"),
        ({"toolchain": "llvm-2"}, "llvm-2"),
        ({"dialect": "--help"}, "--dialect"),
        ({"emit": "sass"}, "emit"),
        ({"back_end": {"fuse": True}}, "fuse"),
    ],
)
def test_a_wrong_call_is_an_error_and_no_refusal(wrong: dict[str, object], complaint: str) -> None:
    with pytest.raises(ptxshim.Error, match=complaint) as error:
        ptxshim.lower(**{"module": adding(1), "sm": 80, **wrong})
    assert type(error.value) is ptxshim.Error


def test_a_broken_matrix_is_the_answer_to_each_call(tmp_path: Path) -> None:
    (tmp_path / "matrix.toml").write_text("format = 1\ntargets = 80")
    with ptxshim.Session(tmp_path / "matrix.toml") as session, pytest.raises(ptxshim.Error, match="matrix.toml"):
        session.lower(adding(1), 80)


def test_check_is_true_only_for_right_modules() -> None:
    assert ptxshim.check(adding(1), toolchain="llvm-23", sm=[80, 90])
    checked = ptxshim.check(adding(1), CALLS_ELSEWHERE, toolchain="llvm-23", sm=80)
    assert not checked and [finding.code for finding in checked.findings] == ["undefined-function"]


def test_validate_tells_a_modules_ptx_from_anothers() -> None:
    ptx = ptxshim.lower(adding(1), 80).ptx
    assert ptxshim.validate(adding(1), ptx)
    validated = ptxshim.validate(adding(2), ptx)
    assert not validated and validated.findings[0].code == "miscompiled"


def test_views_of_one_array_overlap_on_the_machine() -> None:
    values = np.arange(8, dtype=np.int32)
    ptxshim.launch(adding(100), values, values, block=8)
    assert values.tolist() == list(range(100, 108))
    with pytest.raises(ptxshim.LaunchFailed) as failure:
        ptxshim.launch(adding(1), values[1:], values, block=7)
    assert failure.value.launched.defects[0].kind == "data-race"


def test_an_access_past_a_view_is_out_of_bounds_and_changes_nothing() -> None:
    source, target = np.arange(8, dtype=np.int32), np.zeros(8, np.int32)
    with pytest.raises(ptxshim.LaunchFailed, match="arg1"):
        ptxshim.launch(adding(1), source, target[:7], block=8)
    assert not target.any()


def test_a_read_only_array_can_be_read_and_not_written() -> None:
    frozen, target = np.frombuffer(bytes(16), np.int32), np.zeros(4, np.int32)
    ptxshim.launch(adding(5), frozen, target, block=4)
    assert target.tolist() == [5] * 4
    with pytest.raises(ptxshim.Error, match="`arg1`, which is read-only"):
        ptxshim.launch(adding(5), target, frozen, block=4)


def test_structs_scalars_and_variables_arrive() -> None:
    module = f"""{HEADER}
    @bias = addrspace(4) externally_initialized global float 0.0
    define ptx_kernel void @gather({{ i8, ptr }} %pair, float %factor) {{
      %small = extractvalue {{ i8, ptr }} %pair, 0
      %target = extractvalue {{ i8, ptr }} %pair, 1
      %wide = sitofp i8 %small to float
      %scaled = fmul float %wide, %factor
      %bias = load float, ptr addrspace(4) @bias
      %sum = fadd float %scaled, %bias
      store float %sum, ptr %target
      ret void
    }}"""
    result = np.zeros((), np.float32)
    ptxshim.launch(module, (np.int8(-3), result), np.float32(2), block=1, variables={"bias": np.float32(0.5)})
    assert result == -5.5
    with pytest.raises(TypeError, match="stated width"):
        ptxshim.launch(module, (np.int8(-3), result), 2.0, block=1)


def test_a_kernel_that_never_ends_fails() -> None:
    with pytest.raises(ptxshim.LaunchFailed, match="does not end"):
        ptxshim.launch(SPINS, np.zeros(1, np.int32), block=1, max_steps=1000, validate=False)
