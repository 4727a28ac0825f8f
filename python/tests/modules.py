"""Small modules that several tests use."""

HEADER = """
target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
"""


def adding(constant: int) -> str:
    """A kernel in which thread `i` sets `target[i]` to `source[i] + constant`."""
    return f"""{HEADER}
define ptx_kernel void @add(ptr %source, ptr %target) {{
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %from = getelementptr i32, ptr %source, i32 %thread
  %to = getelementptr i32, ptr %target, i32 %thread
  %value = load i32, ptr %from
  %sum = add i32 %value, {constant}
  store i32 %sum, ptr %to
  ret void
}}"""


CALLS_ELSEWHERE = f"""{HEADER}
declare i32 @elsewhere()
define ptx_kernel void @calls(ptr %target) {{
  %value = call i32 @elsewhere()
  store i32 %value, ptr %target
  ret void
}}"""

SPINS = f"""{HEADER}
define ptx_kernel void @spin(ptr %count) {{
  br label %again
again:
  atomicrmw add ptr %count, i32 1 monotonic
  br label %again
}}"""
