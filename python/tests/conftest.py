"""These tests run on the installed wheel. python/check.sh builds it, installs it and runs them."""

import os
from collections.abc import Iterator

import pytest

import ptxshim


@pytest.fixture(autouse=True, scope="session")
def outside_any_project(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Leaves the repository, so that the built-in matrix and its default toolchain are used."""
    folder = tmp_path_factory.mktemp("work")
    os.chdir(folder)
    os.environ |= {"TRITON_CACHE_DIR": str(folder / "triton"), "TRITON_DEFAULT_FP_FUSION": "1"}
    # Each run of nvdisasm takes longer than all the rest of a small module. A test of machine code asks for it.
    os.environ["PTXSHIM_VALIDATE"] = "ptx"


@pytest.fixture
def session() -> Iterator[ptxshim.Session]:
    with ptxshim.Session() as own:
        yield own
