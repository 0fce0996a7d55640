"""Shares a worker's threads between kinds of work, so that no kind can take them all.

Work that finds its lane full waits in memory, and its thread is free at once. Nothing rests on that
memory: the work is still a row, and a sweep offers it again to every worker.
"""

import logging
import threading
from collections.abc import Callable, Hashable

from django.db import connections

logger = logging.getLogger(__name__)

Work = Callable[[int], None]


class Lane:
    def __init__(self, threads: int, *, per_group: int | None = None) -> None:
        self.threads, self._per_group = threads, per_group or threads
        self._lock = threading.Lock()
        self._waiting: dict[tuple[Work, int], Hashable] = {}
        self._busy: list[Hashable] = []

    def do(self, work: Work, row_id: int, group: Hashable = None) -> None:
        """Now if there is room. A thread that finishes goes on with what has waited longest."""
        with self._lock:
            self._waiting.setdefault((work, row_id), group)
        while taken := self._take():
            work, row_id, group = taken
            try:
                work(row_id)
            except Exception:
                logger.exception(
                    "%s %d failed; a sweep will offer it again.", work.__name__, row_id
                )
            finally:
                with self._lock:
                    self._busy.remove(group)
                connections.close_all()  # so that a restarted database is found again

    def _take(self) -> tuple[Work, int, Hashable] | None:
        with self._lock:
            if len(self._busy) >= self.threads:
                return None
            for key, group in self._waiting.items():
                if self._busy.count(group) < self._per_group:
                    del self._waiting[key]
                    self._busy.append(group)
                    return *key, group
        return None


SMALL = Lane(3)
LARGE = Lane(2)
# Grouped by target. These mostly wait for the network.
COLLECTIONS = Lane(12, per_group=4)
VISITS = Lane(4)
MESSAGES = Lane(2)
UPKEEP = Lane(1)
# One more, to take messages while every lane is full.
THREADS = 1 + sum(each.threads for each in (SMALL, LARGE, COLLECTIONS, VISITS, MESSAGES, UPKEEP))
