"""The modes: the ways in which a client can get at its data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    reads_files: bool = False
    """Whether the client takes the stored bytes, and decompresses and evaluates them itself."""
    uses_server: bool = True
    batches: bool = False
    """Whether one request carries several reads."""
    reads_a_copy: bool = False
    """Whether it reads values that the run has first copied to the client's disk."""


THICK = "thick"
THICK_IS_DISTRIBUTED = (
    "against a server of MDSplus 7.79 or later, the tree path SERVER:: reads the trees' files, "
    "so this thick client did the same work as a distributed one"
)
NO_GETMANY = (
    "{} is older than MDSplus 7.79, and gets no getMany, because one of several signals can crash "
    "a 6.1 server. Use --mode thin"
)

MODES = {
    "thin": Mode(),
    "distributed": Mode(reads_files=True),
    "getmany": Mode(batches=True),
    "local": Mode(reads_files=True, uses_server=False),
    THICK: Mode(reads_files=True),
    "hdf5": Mode(uses_server=False, reads_a_copy=True),
}
DEFAULT_MODES = ("thin", "distributed")
