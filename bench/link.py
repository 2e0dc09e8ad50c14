"""A relay to the benchmarks' server, which counts what a client sends through it."""

import os
import select
import socket
import tempfile
import threading


class Link:
    """Connect by `conninfo()`. A round trip is a request that follows an answer."""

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
            last = server
            while True:
                waiting = [end for end, data in pending.items() if data]
                readable, writable, _ = select.select(list(pending), waiting, [])
                for end in writable:
                    del pending[end][: end.send(pending[end], socket.MSG_DONTWAIT)]
                for end in readable:
                    data = end.recv(1 << 20)
                    if not data:
                        return
                    pending[server if end is client else client] += data
                    self.bytes += len(data)
                    self.round_trips += end is client and last is server and not pending[client]
                    last = end
