"""Stand-ins for installations of MDSplus, with a release and faults of their own.

The package is a thin client over mdsthin, and `mdsip` is the builtin server. That takes its
release from the folder that MDSPLUS_DIR names, so it shows whether it got its own environment.
"""

import sys
from pathlib import Path

_PACKAGE = """
import os
import mdsthin
from mdsthin.exceptions import MdsException as MDSplusException

class String:
    def fromDescriptor(descriptor):
        pass

class Data:
    def execute(text):
        return {tag!r}

class Connection(mdsthin.Connection):
    def __init__(self, address):
        super().__init__(address)
        if {refuses!r} and {refuses!r} in super().get("MdsShr->MdsRelease:T()").data():
            raise ConnectionError("this client cannot talk to that server")

    def get(self, expression, *arguments):
        if {dies_on!r} and {dies_on!r} in expression:
            os._exit(1)
        return super().get({misreads!r}.get(expression, expression), *arguments)
"""
_MDSIP = """#!{python}
import os, socket
from pathlib import Path
from mdsbench.builtin import expression_service, serve_connection

expression_service.RELEASE = Path(os.environ["MDSPLUS_DIR"], "release").read_text()
trees = os.environ.get("own_path") or Path(os.environ["mdsbench_path"])
serve_connection(socket.socket(fileno=0), trees)
"""


def install(folder, release, refuses="", dies_on="", misreads=None):
    """Its client fails against a server whose release has `refuses` in it, crashes on an
    expression with `dies_on` in it, and sends the values of `misreads` in place of their keys."""
    root, tag = Path(folder).absolute(), f"stable_release-{release.replace('.', '-')}"
    habits = {"dies_on": dies_on, "refuses": refuses.replace(".", "-"), "misreads": misreads or {}}
    for name, text in {
        "python/MDSplus/__init__.py": _PACKAGE.format(tag=tag, **habits),
        "bin/mdsip": _MDSIP.format(python=sys.executable),
        "release": tag,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return str(root)
