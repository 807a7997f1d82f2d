"""A progress bar that stays out of short fits and of logs."""

import sys
import time
from threading import Lock
from typing import Any, Self

QUIET_SECONDS = 2.0


class Progress:
    """`verbose` is True to show it always, False never, and None on long fits in a terminal or notebook."""

    def __init__(self, total: int, verbose: bool | int | None, unit: str = "tree") -> None:
        self.total, self.unit, self.done = total, unit, 0
        watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
        delay = 0 if verbose else QUIET_SECONDS if verbose is None and watched else float("inf")
        self._due = time.monotonic() + delay
        self._bar: Any = None
        self._lock = Lock()

    def advance(self, steps: int = 1) -> None:
        with self._lock:
            self.done += steps
            if self._bar is not None:
                self._bar.update(steps)
            elif time.monotonic() >= self._due:
                from tqdm import tqdm  # costs more to import than a short fit takes

                self._bar = tqdm(
                    total=self.total, initial=self.done, unit=self.unit, desc="Fitting", leave=False
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
