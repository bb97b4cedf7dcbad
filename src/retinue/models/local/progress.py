"""Shows a download: a bar on a terminal, and plain lines anywhere else."""

import os
from contextlib import suppress
from typing import TextIO

from retinue.models.local import limits

_BAR_CELLS = 30


def format_size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


class DownloadBar:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._step = 0
        self._drawn = False

    def show(self, done: int, total: int) -> None:
        share = done / total if total else 1.0
        figures = f"{int(share * 100):3}% ({format_size(done)} of {format_size(total)})"
        if self._stream.isatty():
            self._draw(share, figures)
        elif (step := int(share / limits.PROGRESS_STEP)) > self._step:
            self._step = step
            self._write(f"Downloaded {figures}\n")

    def clear(self) -> None:
        if self._drawn:
            self._drawn = False
            self._write("\r\x1b[K")

    def _draw(self, share: float, figures: str) -> None:
        columns = os.get_terminal_size(self._stream.fileno()).columns or 80
        cells = min(_BAR_CELLS, columns - len(figures) - 4)
        self._drawn = True
        self._write(f"\r[{('#' * int(share * cells)).ljust(cells, '-')}] {figures}\x1b[K")

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed stderr is no reason to lose the download
            self._stream.write(text)
            self._stream.flush()
