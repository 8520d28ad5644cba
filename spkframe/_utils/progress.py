"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console

from spkframe._utils.terminal import new_console

if TYPE_CHECKING:
    import rich.progress

T = TypeVar("T")

LOG_EVERY_SECONDS = 10.0


class Progress:
    """Shows nothing. Subclasses do."""

    subject = ""
    """What the work is for, such as a system's name."""

    def track(self, results: Iterator[T], total: int, label: str) -> Iterator[T]:
        return results


class _Lines(Progress):
    def __init__(self, console: Console) -> None:
        self._console, self._last = console, time.monotonic()

    def track(self, results: Iterator[T], total: int, label: str) -> Iterator[T]:
        for done, result in enumerate(results, 1):
            if time.monotonic() - self._last > LOG_EVERY_SECONDS:
                self._last = time.monotonic()
                title = f"{label} {self.subject}".strip()
                self._console.print(f"{title}: {done} of {total}", soft_wrap=True)
            yield result


class _Bars(Progress):
    def __init__(self, display: "rich.progress.Progress") -> None:
        self._display = display

    def track(self, results: Iterator[T], total: int, label: str) -> Iterator[T]:
        subject = "".join(filter(str.isprintable, self.subject))
        task = self._display.add_task(f"{label} {subject}".strip(), total=total)
        try:
            for result in results:
                self._display.advance(task)
                yield result
        finally:
            self._display.remove_task(task)


@contextmanager
def shown_progress() -> Iterator[Progress]:
    console = new_console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield _Lines(console)
        return
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        yield _Bars(display)
