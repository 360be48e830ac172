"""Keep a long comparison for a while, so that its later pages do not judge every row again."""

import time

from speedgate.db import Database
from speedgate.diff.schemas import ComparisonQuery
from speedgate.diff.service import compare
from speedgate.model import Comparison

PAGE_SIZE = 200
KEPT = 3
SECONDS = 300


class RecentComparisons:
    def __init__(self) -> None:
        self._kept: dict[object, tuple[float, Comparison]] = {}

    def for_page(self, database: Database, query: ComparisonQuery, page: int) -> Comparison:
        """A first page is always judged anew. Later ones continue the latest first page."""
        key = database.project, query.base, query.head, query.testbed, query.threshold
        made, known = self._kept.get(key, (0, None))
        if known and page > 1 and time.monotonic() - made < SECONDS:
            return known
        whole = compare(database, query)
        kept = [each for each in self._kept.items() if each[0] != key]
        if len(whole.rows) > PAGE_SIZE:
            kept.append((key, (time.monotonic(), whole)))
        self._kept = dict(kept[-KEPT:])  # Replaced whole, since threads share it.
        return whole
