"""Runs a function of `on_server` on a host where nothing of ours is installed."""

import io
import json
import shlex
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from mdsbench.errors import LostError, MdsbenchError, printable
from mdsbench.hosts import on_server
from mdsbench.hosts.cluster.launch import MARK, SSH, start
from mdsbench.inputs.secrets.commands import without_echoes

_PYTHONS = "command -v python3 || command -v /usr/libexec/platform-python"
"""RHEL 8 has only the second, unless someone has installed the first."""
_DONE = "done"
_PROGRAM = """
import importlib.util, json, signal, sys
SOURCES = {sources!a}
class Sent:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] == "mdsbench":
            return importlib.util.spec_from_loader(name, self, is_package=name not in SOURCES)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(SOURCES.get(module.__name__, ""), module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Sent())
sys.dont_write_bytecode = True
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
for answer in importlib.import_module({module!a}).{work}(*{arguments!a}):
    print({mark!a} + json.dumps(answer), flush=True)
print({mark!a} + {done!a})
"""


def answers_from(
    host: str | None, launcher: str | None, work: Callable[..., Iterator[Any]], *arguments: object
) -> Generator[Any, None, None]:
    """Yields what `work` yields on the host, or on this machine. It must all be fit for JSON.

    Closing the generator ends the work, since that cannot write its next answer.
    """
    if host is None:
        yield from map(json.loads, map(json.dumps, work(*arguments)))
        return
    secret = {launcher} if launcher else set()
    prefix = [word.replace("{host}", host) for word in shlex.split(launcher or SSH)]
    said: list[str] = []
    has_answered = False
    with start([*prefix, "sh", "-s"]) as process:
        try:
            with (
                suppress(BrokenPipeError),
                io.BufferedWriter(cast(io.FileIO, process.stdin)) as pipe,
            ):
                pipe.write(_script(work, arguments).encode())
            for line in io.BufferedReader(cast(io.FileIO, process.stdout)):
                before, mark, answer = line.decode(errors="replace").partition(MARK)
                if mark and answer.strip() == _DONE:
                    return
                if mark and answer.endswith("\n"):
                    has_answered = True
                    yield json.loads(answer)
                elif before.strip():  # A login shell may print lines too.
                    said = [*said[-1:], without_echoes(before.strip(), secret)[:200]]
        finally:
            process.kill()
    if has_answered:
        cause = printable("; ".join(said)) or "the connection ended"
        raise LostError(f"{host} stopped answering: {cause}. Check it, and try again")
    raise MdsbenchError(
        f"cannot look at {host}: {printable('; '.join(said)) or 'the connection ended'}. It needs "
        "a login with no prompt, and Python 3.6 or later. See --launcher"
    )


def _script(work: Callable[..., object], arguments: tuple[object, ...]) -> str:
    """It goes in on standard input, so that no launcher can mangle its quoting."""
    files = Path(on_server.__file__).parent.glob("*.py")
    sources = {f"{on_server.__name__}.{each.stem}": each.read_text() for each in files}
    program = _PROGRAM.format(
        sources=sources,
        module=work.__module__,
        work=work.__name__,
        arguments=arguments,
        mark=MARK,
        done=_DONE,
    )
    return (
        f"python=$({_PYTHONS}) || {{ echo it has no python3; exit; }}\n"
        f"exec $python -I - <<'END_OF_MDSBENCH'\n{program}\nEND_OF_MDSBENCH\n"
    )
