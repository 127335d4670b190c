"""Standard output and error that outlive their readers, so that a command can finish its work."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

_READER_IS_GONE = (errno.EPIPE, errno.ECONNRESET, errno.EBADF)


class Stream:
    """Drops what nobody reads any more, and notes that it did."""

    def __init__(self, stream: TextIO | None) -> None:
        """Python gives None for a descriptor that was closed from the start, as by `>&-`."""
        self.has_dropped = False
        self._was_closed = stream is None
        self._stream = stream or open(os.devnull, "w", errors="replace")  # noqa: PTH123, SIM115

    def write(self, text: str) -> int:
        self.has_dropped |= self._was_closed and bool(text)
        with self._outliving_the_reader():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._outliving_the_reader():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _outliving_the_reader(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise
            self.has_dropped = True
            # What is still buffered would fail again when Python exits.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)


@contextmanager
def lasting_streams() -> Iterator[Stream]:
    """Stands in for both streams meanwhile, and gives standard output."""
    # A closed descriptor's number would go to the next file that is opened, such as a result.
    while (lowest := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(lowest)
    out, errors = Stream(sys.stdout), Stream(sys.stderr)
    with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, errors)):
        yield out
