"""The connection to a `ptxshim serve` process. generator/commands/serve/frame.rs defines the protocol."""

import contextlib
import functools
import importlib.metadata
import itertools
import json
import os
import queue
import socket
import subprocess
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from ._results import Error

Reply = tuple[dict[str, Any], list[bytes]]


@functools.cache
def program() -> str:
    """The path of the binary that was installed with this package, which need not be on `PATH`."""
    for file in importlib.metadata.files("ptxshim") or []:
        if file.parts[-2:] == ("bin", "ptxshim"):
            return os.path.abspath(file.locate())
    raise Error("the ptxshim program is missing; install the package again")


class Server:
    """A process that is started by the first call, and again by the first after it has ended."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        _servers.add(self)

    def call(self, request: dict[str, Any], blobs: Sequence[bytes] = ()) -> Reply:
        with self._lock:
            reply = self._connection.send(request, blobs) if self._connection else None
            if reply is None:
                self._connection = _Connection(self._arguments)
                weakref.finalize(self, self._connection.close)
                reply = self._connection.start(request, blobs)
            connection = self._connection
        try:
            answer, blobs = reply.result()
        finally:
            if connection and not reply.done():
                connection.abandon(reply)
        if "error" in answer:
            raise Error(answer["error"])
        return answer, blobs

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()

    def leave_to_parent(self) -> None:
        """Forgets the process after a fork. Another thread may have held the lock then, and is gone."""
        if self._connection:
            self._connection.detach()
        self._lock, self._connection = threading.Lock(), None


class _Connection:
    """One process. Threads of its own write and read, so that an interrupt of a caller never cuts a frame in two."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        with theirs:
            theirs.setblocking(True)
            # In a session of its own, the process does not get the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                [program(), "serve", *arguments], stdin=theirs.fileno(), stdout=theirs.fileno(), start_new_session=True
            )
        self._owner = os.getpid()
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._outbox: queue.SimpleQueue[list[bytes] | None] = queue.SimpleQueue()
        self._waiting: dict[int, Future[Reply]] = {}
        self._is_open = True

    def start(self, request: dict[str, Any], blobs: Sequence[bytes]) -> Future[Reply]:
        """Makes the first call, which is answered even if the process ends at once."""
        try:
            return self._post(request, blobs)
        finally:
            for loop in (self._write, self._read):
                threading.Thread(target=loop, name="ptxshim", daemon=True).start()

    def send(self, request: dict[str, Any], blobs: Sequence[bytes]) -> Future[Reply] | None:
        """Makes a call, unless the process has ended."""
        with self._lock:
            return self._post(request, blobs) if self._is_open and self._process.poll() is None else None

    def abandon(self, reply: Future[Reply]) -> None:
        """Gives up a call. Its work can be stopped only with the process, so that happens if no other call waits."""
        with self._lock:
            self._waiting = {number: other for number, other in self._waiting.items() if other is not reply}
            if not self._waiting:
                self.close()

    def close(self) -> None:
        if os.getpid() == self._owner:
            self._is_open = False
            self._process.terminate()
            self._process.wait()

    def detach(self) -> None:
        """Closes a forked child's copy of the socket, which would keep the process alive after the parent's death."""
        if self._socket.fileno() >= 0:
            os.close(self._socket.detach())

    def _post(self, request: dict[str, Any], blobs: Sequence[bytes]) -> Future[Reply]:
        number = next(self._numbers)
        header = json.dumps({"id": number, "sizes": [len(blob) for blob in blobs], "body": request})
        reply = self._waiting[number] = Future()
        self._outbox.put([header.encode() + b"\n", *blobs])
        return reply

    def _write(self) -> None:
        # If the process has ended, the reader tells the callers.
        with contextlib.suppress(OSError):
            for parts in iter(self._outbox.get, None):
                while parts:
                    self._socket.sendall(parts.pop(0), socket.MSG_NOSIGNAL)

    def _read(self) -> None:
        with contextlib.suppress(OSError, EOFError), self._socket.makefile("rb") as stream:
            while (line := stream.readline()).endswith(b"\n"):
                header = json.loads(line)
                blobs = [stream.read(size) for size in header["sizes"]]
                if [len(blob) for blob in blobs] != header["sizes"]:
                    raise EOFError
                with self._lock:
                    if reply := self._waiting.pop(header["id"], None):
                        reply.set_result((header["body"], blobs))
        status = self._process.wait()
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        with self._lock:
            self._is_open = False
            for reply in self._waiting.values():
                reply.set_exception(Error(f"the ptxshim process ended {how}; the next call starts another"))
        self._outbox.put(None)
        self._socket.close()


_servers: weakref.WeakSet[Server] = weakref.WeakSet()


def _after_fork() -> None:
    for server in _servers:
        server.leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)
