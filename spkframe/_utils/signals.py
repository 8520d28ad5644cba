"""Stopping on a signal by an exception, so that every `finally` cleans up as on Ctrl-C."""

import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

TERMINATING = tuple(number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
"""Windows has no SIGHUP."""
REPEAT_SECONDS = 5.0
"""`timeout` and a closing terminal signal twice, and the repeat must not cut the clean-up short."""


@contextmanager
def exiting_on(signals: Iterable[int]) -> Iterator[None]:
    """Each raises `SystemExit` with the status that a shell reports: 128 plus its number."""
    status, stopped_at = 0, 0.0

    def stop(number: int, _: object) -> None:
        nonlocal status, stopped_at
        if not status or time.monotonic() - stopped_at > REPEAT_SECONDS:
            status, stopped_at = 128 + number, time.monotonic()
            raise SystemExit(status)

    earlier = {number: signal.signal(number, stop) for number in signals}
    try:
        yield
    finally:
        if status:  # Also if the clean-up failed, as printing does once the terminal is gone.
            raise SystemExit(status)
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C, and any terminating signal that Python handles, waits until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, *TERMINATING)}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    received: list[int] = []
    try:
        for number in handlers:
            signal.signal(number, lambda arrived, _: received.append(arrived))
        yield
    finally:
        for number, handler in reversed(handlers.items()):
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def hangup_blocked() -> Iterator[None]:
    """Processes started in the block never get SIGHUP, so that their parent can stop them."""
    if sys.platform == "win32":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
