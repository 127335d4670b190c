"""A small, read-only imitation of just enough MDSplus: tree files, TDI and the mdsip protocol.

It sends the same bytes in the same round trips as MDSplus 7.145.6. It supports:

- Values: integers, float32, float64, arrays of those, and text.
- Reading: members, children, tags and references; delta and gzip compression; the data of signals
  and of values with units. The delta codec needs a C compiler at installation.
- Writing: a whole shot at once, with every node a member of TOP.
- Tree paths: `/dir`, `host:port::/dir`, `host:port::`, `tcp://`, `;` lists, `~t` and `~a` to `~j`.
- TDI: literals, `$`, `$SHOT`, variables, `= , ; + - * /`, sin, cos, tan, data, build_path, nodes,
  and functions that the caller supplies.
- Thin requests: TreeOpen, TreeClose, closeAllTrees, get, getObject, getMany, MdsSetCompression,
  TreeUsePrivateCtx, MdsRelease, and one way to list the served folder's trees.
- Remote files: open, close, seek, read, shared locks and exists.

It refuses the rest by name. That includes complex numbers, text arrays, index bounds, ranges,
segments, subtrees, extended attributes, scattered records, shot 0, MDSplus 8's format, names over
12 characters, serialized expressions, IPv6 literals and servers older than protocol 2. A big-endian
client is disconnected.

It differs from MDSplus in these ways:

- Error texts add a detail after MDSplus's words.
- Nodes are looked up during evaluation, so `TreeOpen("t", 1); data(RAW)` works. MDSplus looks them
  up first, and fails if no tree is open. `data(build_path("RAW"))` works with both.
- A variable that a stored record assigns lasts for that request only.
- Arithmetic on arrays of different shapes is an error.
- A message is compressed only if that does not lengthen it. mdsip also compresses some that grow
  by 1 to 3 bytes, and MDSplus's own client then fails to read them.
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
