"""How long each system took. Work that several need is split evenly among them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

User: TypeAlias = tuple[str, str]
"""The names of a condition and of a system."""
ANONYMOUS: User = ("", "")


class Clock:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._users: dict[str, set[User]] = defaultdict(set)
        self._running = False

    @contextmanager
    def charge(self, work: str, users: Iterable[User]) -> Iterator[None]:
        """Work done inside other work, as tuning is, counts towards the outer work alone."""
        if self._running:
            yield
            return
        self._users[work].update(users)
        self._running, start = True, time.perf_counter()
        try:
            yield
        finally:
            self._running = False
            self._seconds[work] += time.perf_counter() - start

    def totals(self) -> dict[User, float]:
        totals: dict[User, float] = defaultdict(float)
        for work, users in self._users.items():
            for user in users:
                totals[user] += self._seconds[work] / len(users)
        return totals
