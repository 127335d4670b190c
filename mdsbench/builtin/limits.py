"""Every bound on what a file or a peer can make us do.

Passing one is a `BuiltinError`, which the server sends as its answer. If a request is oversized or
misframed, the server disconnects instead.
"""

ARRAY_BYTES = 2**30  # one array, once decompressed
MESSAGE_BYTES = 2**31 - 1  # one answer or stored record; MDSplus's clients misread larger ones
REQUEST_BYTES = 2**26  # one request with all its arguments, once inflated
STRUCTURE_BYTES = 2**26  # a .tree file
TEXT_BYTES = 2**16 - 1  # one text or expression: its length travels as a u16
RANK = 8  # axes of an array: a message header has room for no more

# Far enough below Python's recursion limit that parser, evaluator and unpacker can stack up.
DEPTH = 64
EVALUATION_DEPTH = 2 * DEPTH  # a reference takes one level, an operator two
ITEMS = 100_000  # descriptors in one record, and steps in one evaluation

VARIABLES = 256  # for each connection, holding MESSAGE_BYTES between them at most
OPEN_TREES = 8  # for each connection; as in MDSplus, one more closes the least recently opened
OPEN_FILES = 64  # remote I/O handles for each connection
