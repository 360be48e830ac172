"""Time every page and API read at 1 and 10 million results, then let 20 clients import and gate.

    python benchmarks/scale.py sqlite
    python benchmarks/scale.py postgresql                        # on a server that it starts
    python benchmarks/scale.py postgresql://USER@HOST/postgres   # on yours

The databases are filled once, and kept: in --folder, or as speedgate_scale_SIZE on your server.
It exits with 1 if a target is missed. docs/operating.md has the method.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator, Sequence
from pathlib import Path

from _scale import crowd, databases, reads
from import_rate import service

from speedgate.access.model import Scope
from speedgate.access.tokens import create_token, revoke_token
from speedgate.db import Database


class Service:
    """A `speedgate serve` that asks for tokens, as a team's does."""

    def __init__(self, url: str, database: Database, secret: str | None) -> None:
        self.url, self.database = url, database
        self.headers = {"Authorization": f"Bearer {secret}"}
        # httpx would add about a millisecond of its own.
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
        self._landmarks = reads.landmarks(lambda path: json.loads(self.get(path)))

    def get(self, path: str, status: int = 200) -> bytes:
        self._connection.request("GET", path, headers=self.headers)
        answer = self._connection.getresponse()
        body = answer.read()
        if answer.status != status:
            sys.exit(f"GET {path} gave {answer.status}: {body[:500]!r}")
        return body

    def connect(self) -> None:
        """Anew, since the service drops a connection that has been idle."""
        self._connection.close()
        self._connection.connect()

    def milliseconds(self, read: reads.Read) -> float:
        path, start = read.address.format(**self._landmarks), time.perf_counter()
        self.get(path, read.status)
        return 1e3 * (time.perf_counter() - start)


@contextlib.contextmanager
def serving(database_url: str) -> Iterator[Service]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("SPEEDGATE_")}
    env |= {"SPEEDGATE_DATABASE_URL": database_url, "SPEEDGATE_REQUIRE_AUTH": "1"}
    with (
        tempfile.TemporaryDirectory() as home,
        contextlib.closing(Database(database_url)) as database,
        service(env | {"SPEEDGATE_HOME": home}) as url,
    ):
        token = create_token(database, "scale", Scope.ADMIN)
        try:
            crowd.settles(database)
            yield Service(url, database, token.secret)
        finally:
            revoke_token(database, str(token.id))


def time_reads(pair: Sequence[Service], chosen: Sequence[reads.Read], rounds: int) -> int:
    """Print a row for each read, and count those that miss a target."""
    times: dict[tuple[reads.Read, Service], list[float]] = {}
    loops = []
    for each in pair:
        each.connect()
    for number in range(1 + rounds):  # The first loads code, templates and the disk's cache.
        # In one order, each round's garbage collection would fall on the same read.
        for read in random.Random(number).sample(chosen, len(chosen)):
            loops.append(timeit.timeit("sum(n * n for n in range(20_000))", number=1))
            # Back to back and in turns, since a machine's speed drifts.
            for each in pair if number % 2 else pair[::-1]:
                times.setdefault((read, each), []).append(each.milliseconds(read))
    misses = 0
    for read in chosen:
        small, large = (times[read, each][1:] for each in pair)
        medians = statistics.median(small), statistics.median(large)
        ratio = statistics.median(b / a for a, b in zip(small, large, strict=True))
        missed = [f"over {read.limit} ms"] * (max(medians) >= read.limit)
        missed += [f"over {reads.GROWTH}×"] * (ratio > reads.GROWTH)
        figures = f"{medians[0]:.1f} | {medians[1]:.1f} | {ratio:.2f} | {max(*small, *large):.0f}"
        print(f"| `{read.address}` | {figures} | {', '.join(missed)} |", flush=True)
        misses += bool(missed)
    print(f"\n{misses} of {len(chosen)} reads miss a target.")
    print(f"Not timed, since it answers with all there is: {', '.join(reads.UNBOUNDED)}")
    drift = statistics.median(loops) / min(loops)
    print(f"A fixed loop took {1e3 * min(loops):.2f} ms at best, and {drift:.2f}× that as a rule.")
    return misses


def load(pair: Sequence[Service], sizes: Sequence[int]) -> int:
    """Print how the clients fared on each service, and count their errors."""
    print(f"\n{crowd.CLIENTS} clients, each importing and gating a run:\n")
    print("| Results | Errors | Import (s) | Slowest | Gate (s) | Slowest | All (s) |")
    print(f"|{'--:|' * 7}")
    errors = []
    for size, each in zip(sizes, pair, strict=True):
        outcome = crowd.crowd(each.url, each.headers, each.database)
        print(f"| {size:,} | {outcome} |", flush=True)
        errors += outcome.errors
    for error in errors:
        print(error, file=sys.stderr)
    return len(errors)


def parse() -> argparse.Namespace:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("database", help="sqlite, postgresql or a PostgreSQL server's URL")
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()) / "speedgate-scale"
    )
    parser.add_argument("--sizes", type=int, nargs=2, default=[10**6, 10**7], metavar="RESULTS")
    parser.add_argument("--rounds", type=int, default=7, help="how often to time each read")
    parser.add_argument("--only", metavar="TEXT", help="time only the addresses that contain it")
    parser.add_argument("--refill", action="store_true", help="fill the databases afresh")
    options = parser.parse_args()
    if options.database != "sqlite" and not options.database.startswith("postgresql"):
        parser.error(f"{options.database} is not sqlite, postgresql or postgresql://...")
    if not 100_000 <= options.sizes[0] < options.sizes[1] or options.rounds < 1:
        parser.error("give two rising sizes, from 100000, and at least one round")
    return options


def main() -> None:
    options = parse()
    chosen = [each for each in reads.READS if (options.only or "") in each.address]
    if not chosen:
        sys.exit(f"no address contains {options.only}")
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        place = folder if options.database == "sqlite" else options.database
        if place == "postgresql":
            place = stack.enter_context(databases.postgresql(folder / "postgresql"))
        urls = [databases.filled(place, size, afresh=options.refill) for size in options.sizes]
        pair = [stack.enter_context(serving(url)) for url in urls]
        if untimed := reads.untimed(json.loads(pair[1].get("/openapi.json"))):
            sys.exit(f"No read asks for {', '.join(untimed)}: add one to {reads.__file__}")
        titles = " | ".join(f"{size:,} (ms)" for size in options.sizes)
        print(f"| Read | {titles} | Ratio | Slowest | Misses |\n|---|--:|--:|--:|--:|---|")
        misses = time_reads(pair, chosen, options.rounds)
        errors = 0 if options.only is not None else load(pair, options.sizes)
    sys.exit(bool(misses or errors))


if __name__ == "__main__":
    main()
