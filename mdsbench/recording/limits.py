"""Every bound on what a recording can make us do. docs/recordings.md lists the main ones."""

FILE_BYTES = 8_100_000_000  # The library stops at 8 GB, give or take writes that raced.
HEADING_BYTES = 2**24  # It holds the program's command line.
EVENT_BYTES = 2**26 + 48  # The largest event holds a .tree file and its message's header.
REQUEST_BYTES = 2**24  # One request's arguments, once inflated. A larger one cannot be replayed.
TREE_BYTES = 2**26  # The .tree files that are held at once, for the names of nodes.
PATH_STEPS = 64  # The depth of a node. Beyond this or TREE_BYTES, a node goes by its number.

OPEN_CONNECTIONS = 20_000  # Beyond this, the one that was made first is taken to have ended.
OPEN_FILES = 4096  # For each connection. Beyond this, the oldest is no longer followed.
OPERATIONS = 1_000_000  # A distributed request with more round trips cannot be replayed.
PROCESSES = 10_000  # Those that are listed by name.

LOADED_REQUESTS = 2_000_000  # For a replay, which holds them all. A diagnosis has no limit.
LOADED_BYTES = 2**30  # The same for their expressions and arguments.

PACKET_BYTES = 2**24  # One record of a capture. A longer one is taken for damage.
INTERFACES = 10_000
# The packets that wait to be put in order, and as much again of events. Beyond this, the bytes
# that they wait for count as lost.
HELD_BYTES = 2**26
LOGINS = 250_000  # Reading a capture stops at this many, or at this size of its recording.
CAPTURED_BYTES = 7_500_000_000
