"""Keep the runs that an earlier version of speedgate imported connected with new ones.

That version named some testbeds and series with less detail, and dropped the facts that the new
names need. So its runs are brought up to date when a new run shows what their names should be.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from speedgate.child.naming import pytest_params
from speedgate.db import Connection
from speedgate.importing import queries
from speedgate.importing.parsing.names import CPU_DETAIL, details, interpreter
from speedgate.importing.readers import asv, go, google_benchmark, pyperf, pytest_benchmark
from speedgate.model import Result, Run, same_commit
from speedgate.runs.service import load

RENAMED = {each.TOOL for each in (asv, go, google_benchmark, pyperf, pytest_benchmark)}
"""The tools whose testbeds or series have other names now."""
READ_DIFFERENTLY = {*RENAMED, "cargo", "github-action-benchmark", "hyperfine", "pytorch"}
"""The tools whose files may give other results now, so that a stored digest no longer matches."""
GIVE_FEWER_FIGURES = ("github-action-benchmark", "hyperfine")
"""The tools that write figures which are left out now, such as hyperfine's running memory peak."""
BATCH = 100


def reread(connection: Connection, new: Mapping[str, Run]) -> dict[str, int]:
    """Find the runs whose files are stored already, and replace the earlier reading of each.

    `new` and the answer are keyed by digest.
    """
    wanted = {digest: run for digest, run in new.items() if run.tool in READ_DIFFERENTLY}
    places: dict[object, list[Run]] = defaultdict(list)
    for old in queries.not_reread(connection, _testbeds(wanted.values())):
        places[_place(old)].append(old)
    found, changes = {}, []
    for digest, run in wanted.items():
        candidates = places.get(_place(run), [])
        for old in candidates:
            if not _may_be_file_of(old, run):
                continue
            stored = load(connection, old.id, samples=True)
            if _same_figures(stored, run):
                candidates.remove(old)
                found[digest] = old.id
                outcome = {name: getattr(run, name) for name in queries.READING}
                whole = replace(stored, **outcome, results=run.results)
                changes.append(queries.Rewrite(stored, _renamed(stored, run), whole))
                break
    queries.rewrite(connection, changes)
    queries.set_digests(connection, found)
    return found


def rename(connection: Connection, new: Iterable[Run]) -> None:
    """Give earlier runs the names of the new runs that continue them."""
    kinds = {(run.tool, run.testbed, run.suites): run for run in new if run.tool in RENAMED}
    pairs = []
    for old in queries.with_old_names(connection, _testbeds(kinds.values())):
        successors = [run for run in kinds.values() if _continues(run, old)]
        # If an environment of asv's matrix still has the old name, the history stays with it.
        if successor := min(successors, key=lambda run: run.suites != old.suites, default=None):
            pairs.append((old, successor))
    for start in range(0, len(pairs), BATCH):
        changes = []
        for old, successor in pairs[start : start + BATCH]:
            stored = load(connection, old.id, samples=True)
            names = _renamed(stored, successor)
            learnt = {
                key: successor.environment[key]
                for key in (CPU_DETAIL, asv.ENVIRONMENT)
                if key in successor.environment
            }
            moved = replace(
                old,
                testbed=successor.testbed,
                environment=old.environment | learnt,
                suites=tuple(dict.fromkeys(each.suite for each in names)),
                results=tuple(names),
            )
            changes.append(queries.Rewrite(stored, names, moved))
        queries.rewrite(connection, changes)


def _testbeds(runs: Iterable[Run]) -> set[str]:
    return {name for run in runs for name in (run.testbed or "", _old_testbed(run))}


def _old_testbed(run: Run) -> str:
    added = ", ".join(details(run.environment))
    return "unknown" if run.testbed == added else (run.testbed or "").removesuffix(f", {added}")


def _place(run: Run) -> tuple[object, ...]:
    return run.tool, run.branch, (run.commit or "")[:7], run.started, run.finished


def _same_testbed(new: Run, old: Run) -> bool:
    if new.tool != old.tool or old.testbed == new.testbed:
        return new.tool == old.tool
    # The stored environment has the interpreter. It lacks the CPU's details, so any CPU may be it.
    return (
        old.testbed == _old_testbed(new)
        and interpreter(old.environment) == interpreter(new.environment)
        and CPU_DETAIL not in old.environment
    )


def _same_asv_environment(new: Run, old: Run) -> bool:
    """Whether they agree in all that was stored, and neither had its suite from --suite."""

    def stored(run: Run) -> dict[str, str]:
        return {
            key: value
            for key, value in run.environment.items()
            if key not in (*asv.MACHINE, asv.ENVIRONMENT) and not asv.CREDENTIAL.search(key)
        }

    named = new.suites == (new.environment.get(asv.ENVIRONMENT),)
    return (
        named
        and all(each.startswith(asv.TOOL) for each in old.suites)
        and stored(new) == stored(old)
    )


def _continues(new: Run, old: Run) -> bool:
    if not _same_testbed(new, old):
        return False
    if new.tool == asv.TOOL:
        return asv.ENVIRONMENT not in old.environment and _same_asv_environment(new, old)
    if new.tool == go.TOOL:
        numbered = {each.suite for each in new.results if re.search(r"/.*-\d+$", each.name)}
        return not numbered.isdisjoint(old.suites)
    return True


def _may_be_file_of(old: Run, new: Run) -> bool:
    suites = not set(old.suites).isdisjoint(new.suites) or _same_asv_environment(new, old)
    commits = old.commit == new.commit or same_commit(old.commit, new.commit)
    return suites and commits and _same_testbed(new, old)


def _same_figures(old: Run, new: Run) -> bool:
    """Whether two readings can be of one file: one's figures are all among the other's.

    Today's reading may find more, such as a Go result that followed a log line. It may also group
    the samples differently, so they are compared as well as the values.
    """
    for raw in (False, True):
        stored, read = _figures(old, raw=raw), _figures(new, raw=raw)
        gained = stored and stored.issubset(read)
        lost = read and read.issubset(stored) and new.tool in GIVE_FEWER_FIGURES
        if stored == read or gained or lost:
            return True
    return False


def _figures(run: Run, *, raw: bool) -> set[str]:
    def values(result: Result) -> Iterator[float]:
        samples = [turns for own in result.samples.values() for turns in own] if raw else []
        for value in itertools.chain(*samples) if samples else filter(None, [result.value]):
            yield 1 / value if value and result.unit == "ops/s" else value  # pytest in data.js

    return {f"{value:.11e}" for result in run.results for value in values(result)}


def _renamed(old: Run, new: Run) -> list[Result]:
    """The old run's results under their new names, in the same order."""
    cases = {each.key for each in new.results} if new.tool == go.TOOL else set()

    def named(result: Result) -> Result:
        params = dict(result.params)
        if new.tool == asv.TOOL and _same_asv_environment(new, old):
            return replace(result, suite=new.suites[0])
        if new.tool == pytest_benchmark.TOOL:
            label = params.pop("test id" if "test id" in params else "id", None)
            return (
                replace(result, params=pytest_params(params, label))
                if isinstance(label, str)
                else result
            )
        if new.tool == go.TOOL and (procs := params.pop("procs", None)):
            whole = replace(result, name=f"{result.name}-{procs}", params=params)
            return whole if whole.key in cases else result
        return result

    found = [named(each) for each in old.results]
    distinct = len({each.quantity_key for each in found}) == len(found)
    return found if distinct else list(old.results)
