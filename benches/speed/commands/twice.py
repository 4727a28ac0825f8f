"""Lowers a module twice, and prints the seconds of each call. The binary is the `ptxshim` on the path."""

import shutil
import sys
import time
from unittest.mock import patch

import ptxshim

with patch("ptxshim._server.program", return_value=shutil.which("ptxshim")):
    for _ in range(2):
        start = time.perf_counter()
        ptxshim.lower(sys.argv[1], sm=80)
        print(time.perf_counter() - start)
