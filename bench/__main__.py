"""Runs the cases of the suites in bench/suites, each in a database of its own."""

import importlib
import pkgutil
import sys

from bench import suites
from bench.harness import Database


def run_suite(suite: str, chosen: list[str]) -> None:
    cases = importlib.import_module(f"bench.suites.{suite}").CASES
    by_name = {case.__name__: case for case in cases}
    for name in chosen or by_name:
        if name not in by_name:
            sys.exit(f'suite "{suite}" has no case "{name}"; it has {", ".join(by_name)}')
        with Database("bench") as db:
            print(f"\n{suite} {name} (PostgreSQL {db.version})")
            by_name[name](db)


def main(arguments: list[str]) -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    for suite in arguments[:1] or known:
        if suite not in known:
            sys.exit(f'no suite "{suite}"; there are {", ".join(known)}')
        run_suite(suite, arguments[1:])


main(sys.argv[1:])
