"""The warm process serves many threads, and survives what happens to it, its workers and its caller."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from modules import SPINS, adding

import ptxshim


def children(parent: int, command: str) -> set[int]:
    """The processes that `parent` has started with that ptxshim command."""
    listed = [word for task in Path(f"/proc/{parent}/task").iterdir() for word in read(task / "children").split()]
    return {int(child) for child in listed if command in read(Path(f"/proc/{child}/cmdline")).split("\0")}


def read(path: Path) -> str:
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process: int) -> bool:
    return not read(Path(f"/proc/{process}/cmdline"))


def processor_ticks(process: int) -> int:
    """The user time of a process, which is the twelfth field after its name."""
    return int(read(Path(f"/proc/{process}/stat")).rpartition(")")[2].split()[11])


def warm_up(session: ptxshim.Session) -> int:
    """Makes a first call, and returns the process that it has started."""
    others = children(os.getpid(), "serve")
    assert_works(session)
    (server,) = children(os.getpid(), "serve") - others
    return server


def assert_works(session: ptxshim.Session, constant: int = 4321) -> None:
    assert str(constant) in session.lower(adding(constant), 80).ptx


def spin(session: ptxshim.Session) -> None:
    session.launch(SPINS, np.zeros(1, np.int32), block=1, max_steps=1 << 60, validate=False)


def test_the_process_and_its_worker_are_kept_between_calls(session: ptxshim.Session) -> None:
    server = warm_up(session)
    workers = children(server, "worker")
    assert_works(session, 4322)
    assert workers and children(server, "worker") == workers
    session.close()
    wait_until(lambda: all(map(has_ended, [server, *workers])))


def test_eight_threads_each_get_their_own_answers(session: ptxshim.Session) -> None:
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda constant: assert_works(session, constant), range(5000, 5016)))


def test_eight_calls_run_at_once_and_a_crash_of_llvm_costs_one(session: ptxshim.Session) -> None:
    server = warm_up(session)
    idle = children(server, "worker")
    # Each worker with these options waits until it can open the pipe.
    os.mkfifo("options")
    with ThreadPoolExecutor(8) as threads:
        held = ptxshim.BackEnd(llvm_options=["@" + os.path.abspath("options")])
        calls = [threads.submit(session.lower, adding(6000 + index), 80, back_end=held) for index in range(8)]
        try:
            wait_until(lambda: len(children(server, "worker") - idle) == 8)
            os.kill(min(children(server, "worker") - idle), signal.SIGABRT)
        finally:
            pipe = os.open("options", os.O_RDWR)
            Path("empty").touch()
            os.replace("empty", "options")
            os.close(pipe)
    assert sum(call.exception() is not None for call in calls) == 1
    assert_works(session)
    assert not has_ended(server)


def test_the_servers_death_fails_only_the_calls_in_progress(session: ptxshim.Session) -> None:
    server = warm_up(session)
    when_idle = processor_ticks(server)
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(spin, session)
        try:
            wait_until(lambda: processor_ticks(server) > when_idle + 20)
        finally:
            os.kill(server, signal.SIGKILL)
        with pytest.raises(ptxshim.Error, match="ended by signal 9"):
            call.result()
    assert_works(session)


def test_an_interrupt_stops_the_work_and_the_next_call_succeeds(session: ptxshim.Session) -> None:
    server = warm_up(session)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        spin(session)
    signal.signal(signal.SIGALRM, before)
    assert has_ended(server)
    assert_works(session)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_a_process_of_its_own(session: ptxshim.Session) -> None:
    server = warm_up(session)
    if (child := os.fork()) == 0:
        try:
            own = warm_up(session)
            session.close()
            os._exit(0 if own != server else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert_works(session, 4323)
    assert not has_ended(server)


def test_a_busy_process_ends_with_a_caller_that_is_killed() -> None:
    script = (
        f"import numpy, ptxshim; ptxshim.launch({SPINS!r}, numpy.zeros(1), block=1, max_steps=1 << 60, validate=False)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as caller:
        try:
            wait_until(lambda: any(children(server, "worker") for server in children(caller.pid, "serve")))
            (server,) = children(caller.pid, "serve")
        finally:
            caller.kill()
    wait_until(lambda: has_ended(server))
