"""A small, read-only imitation of just enough MDSplus: tree files, TDI and the mdsip protocol.

It sends the same bytes in the same round trips as MDSplus, and refuses the rest by name.
"""

from .codec import codec_available
from .descriptors import Value
from .errors import BuiltinError, Status
from .evaluator import Functions
from .server import serve_connection
from .tree import Tree
from .writer import write_tree

__all__ = [
    "BuiltinError",
    "Functions",
    "Status",
    "Tree",
    "Value",
    "codec_available",
    "serve_connection",
    "write_tree",
]
