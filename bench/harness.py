"""What every benchmark shares: a scratch database, timers and the report line."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg


def scaled(count: int) -> int:
    """A workload's size, multiplied by $SCALE."""
    return max(1, round(count * float(os.environ.get("SCALE", "1"))))


class Database:
    """A new database with the extension, dropped when the `with` block ends."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._administer(f"CREATE DATABASE {name}")
        self.reconnect()
        self.version = self.connection.info.server_version // 10000
        self.run("CREATE EXTENSION hellpk")

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self._administer(f"DROP DATABASE {self.name} WITH (FORCE)")

    @staticmethod
    def _administer(statement: str) -> None:
        with psycopg.connect(autocommit=True) as connection:
            connection.execute(statement)

    def reconnect(self) -> None:
        self.connection = psycopg.connect(dbname=self.name, autocommit=True, prepare_threshold=None)

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.connection.execute(statement)

    def row(self, query: str) -> tuple[Any, ...]:
        return self.connection.execute(query).fetchall()[0]

    def value(self, query: str) -> Any:
        return self.row(query)[0]

    def time(self, statement: str) -> float:
        return seconds(lambda: self.run(statement))

    def pgbench(self, script: str, *options: str) -> float:
        """Seconds per transaction, over all clients."""
        command = ["pgbench", "--no-vacuum", "--file=-", *options, self.name]
        output = subprocess.run(command, input=f"{script}\n", text=True, capture_output=True)
        if output.returncode != 0:
            raise RuntimeError(output.stderr)
        return 1 / float(re.findall(r"tps = ([\d.]+)", output.stdout)[0])

    @contextmanager
    def restarted_with(self, *settings: str) -> Iterator[None]:
        """Runs the block with server settings changed, such as `shared_buffers = '16MB'`."""
        self._restart(*(f"ALTER SYSTEM SET {setting}" for setting in settings))
        try:
            yield
        finally:
            self._restart("ALTER SYSTEM RESET ALL")

    def _restart(self, *statements: str) -> None:
        self.run(*statements)
        self.connection.close()
        data = os.environ["PGDATA"]
        owner = os.stat(data).st_uid
        command = ["pg_ctl", "restart", "--silent", "--timeout=600", "--log", f"{data}/restart.log"]
        subprocess.run(command, user=owner, cwd=data, check=True)
        self.reconnect()


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(*contenders: Callable[[], float], rounds: int = 3) -> list[float]:
    """Each contender's median figure. They take turns, so that drift touches all alike."""
    figures = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*figures)]


def _format(figure: float, unit: str) -> str:
    if unit == "s" and figure < 1:
        figure, unit = (figure * 1e3, "ms") if figure >= 1e-3 else (figure * 1e6, "µs")
    return f"{figure:,.{0 if figure >= 100 else 1 if figure >= 10 else 2}f} {unit}"


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare(
    measure: str, ours: float, peer_name: str, peer: float, target: float = 0, unit: str = "s"
) -> None:
    """Reports two figures where less is better. `target` is the least wanted peer / ours."""
    ratio = peer / ours
    goal = f"  target {target:.2f}x: {_verdict(ratio >= target)}" if target else ""
    figures = f"hellpk {_format(ours, unit)}, {peer_name} {_format(peer, unit)}"
    print(f"  {measure:<48} {figures:<58} {ratio:7.2f}x{goal}")


def report(measure: str, figure: float, unit: str, at_most: float | None = None) -> None:
    """Reports a figure that has no peer."""
    goal = "" if at_most is None else f"  target at most {at_most:g}: {_verdict(figure <= at_most)}"
    print(f"  {measure:<48} {_format(figure, unit)}{goal}")
