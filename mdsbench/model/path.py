"""What was measured of the network between a site's server and its first client host."""

from dataclasses import dataclass

# Measuring one server's path takes no more than this. The connections are open at the same time.
PATH_CONNECTIONS = 2
PATH_BYTES = 128_000_000
"""In both directions together. With `--max-mb-s`, the probe also keeps to that."""
PATH_SECONDS = 15
"""It comes on top of one wait for `--connect-rate` before each connection."""


@dataclass(frozen=True)
class SitePath:
    """A figure that could not be measured is None."""

    round_trip_s: float | None = None
    """As TCP sees it, so without the server's time."""
    bytes_per_s: float | None = None
    """The data that the path carries from the server, or a lower bound on that."""
    is_lower_bound: bool = False
    """Nothing showed that the path was full, so it carries at least `bytes_per_s`."""
    window_bytes: float | None = None
    """What one connection moved in a round trip, if TCP's window held it below the path's rate."""
    answer_s: float | None = None
    """The least time that an answer of one byte took, with the server's time and any tunnel's."""
    modes: tuple[str, ...] = ()
    """The modes whose reads take this path. A tree path can lead the others elsewhere."""
    idle_sent_bytes_per_s: float | None = None
    """What the server's host sent while we asked for nothing. It needs --server-host."""

    def __str__(self) -> str:
        if self.round_trip_s is None:
            return "not measured"
        text = f"a round trip of {self.round_trip_s * 1000:.3g} ms"
        if self.bytes_per_s is None:
            return text
        bound = "at least " if self.is_lower_bound else ""
        return f"{text} and {bound}{self.bytes_per_s / 1e6:,.4g} MB/s"
