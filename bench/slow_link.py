"""A relay to the benchmarks' server that delays all data, as a network between regions does."""

import contextlib
import os
import queue
import socket
import threading
import time

from bench.link import Link


class SlowLink(Link):
    """Each round trip takes `round_trip` seconds longer. It counts nothing."""

    def __init__(self, round_trip: float) -> None:
        self._delay = round_trip / 2
        super().__init__()

    def _relay(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server:
            server.connect(f"{os.environ['PGHOST']}/.s.PGSQL.5432")
            threading.Thread(target=self._carry, args=(server, client), daemon=True).start()
            self._carry(client, server)

    def _carry(self, origin: socket.socket, end: socket.socket) -> None:
        in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def deliver() -> None:
            while (packet := in_flight.get())[1]:
                time.sleep(max(0.0, packet[0] - time.monotonic()))
                with contextlib.suppress(OSError):  # The other end may have left.
                    end.sendall(packet[1])

        delivery = threading.Thread(target=deliver, daemon=True)
        delivery.start()
        with contextlib.suppress(OSError):
            while data := origin.recv(1 << 20):
                in_flight.put((time.monotonic() + self._delay, data))
        in_flight.put((0, b""))
        delivery.join()
