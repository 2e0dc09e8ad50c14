"""A relay to the benchmarks' server, which counts what a client sends through it."""

import os
import select
import socket
import tempfile
import threading
import time

SILENCE = 0.03
TERMINATE = b"X\0\0\0\4"


class Link:
    """Connect by `conninfo()`. A round trip is a request that follows an answer.

    Answers are held back until the client has been silent for a while. Otherwise the early answers
    to a pipeline would seem to have prompted its later requests.
    """

    def __init__(self) -> None:
        self.round_trips = 0
        self.bytes = 0
        self._directory = tempfile.TemporaryDirectory()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"{self._directory.name}/.s.PGSQL.5432")
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._directory.cleanup()

    def conninfo(self, database: str) -> str:
        return f"host={self._directory.name} dbname={database}"

    def _accept(self) -> None:
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server:
            server.connect(f"{os.environ['PGHOST']}/.s.PGSQL.5432")
            # Neither direction may block the other, or a pipeline would deadlock.
            pending = {client: bytearray(), server: bytearray()}
            is_answered = True
            last_request = 0.0
            while True:
                pause = last_request + SILENCE - time.monotonic()
                holds = pause > 0 and bool(pending[client])
                waiting = [end for end in pending if pending[end] and not (holds and end is client)]
                timeout = pause if holds else None
                readable, writable, _ = select.select(list(pending), waiting, [], timeout)
                for end in readable:
                    data = end.recv(1 << 20)
                    if not data:
                        return
                    pending[server if end is client else client] += data
                    self.bytes += len(data)
                    if end is client:
                        self.round_trips += is_answered and data != TERMINATE
                        is_answered = False
                        last_request = time.monotonic()
                for end in writable:
                    if end is server or time.monotonic() >= last_request + SILENCE:
                        del pending[end][: end.send(pending[end], socket.MSG_DONTWAIT)]
                        is_answered |= end is client
