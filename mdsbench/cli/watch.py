"""`mdsbench watch`"""

import argparse
import sys
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from mdsbench.analysis.questions.watch import users_of
from mdsbench.analysis.words import duration
from mdsbench.cli.parser import value_of
from mdsbench.errors import LostError, MdsbenchError, printable
from mdsbench.files import Output
from mdsbench.hosts.on_server.access_log import past_looks
from mdsbench.hosts.on_server.watching import looks
from mdsbench.hosts.remote import answers_from
from mdsbench.inputs.watches import SIGNATURE, refuse_a_watch
from mdsbench.model.watch import SHARED, WATCH_FORMAT, Look, Watch
from mdsbench.report.formats import rich_table, write
from mdsbench.report.watch import clients_table, watch_report

_SAVE_EVERY_S, _DRAW_EVERY_S, _LIVE_LOOKS = 60, 2, 5


def main(arguments: argparse.Namespace) -> int:
    watch = Watch(WATCH_FORMAT, arguments.past, value_of(arguments, "server_host"))
    path = arguments.output
    output = path and Output(path, "a saved watch", "save the watch", SIGNATURE)

    def conclude() -> None:
        try:
            write(watch_report(watch, arguments.details), arguments.format, sys.stdout)
        finally:  # The terminal may have gone, as after a hang-up.
            if output:
                output.write(msgspec.json.encode(watch))
                print(f"Saved to {path}", file=sys.stderr)

    with output.claimed() if output else nullcontext():
        # A live watch is worth having wherever it ends. A part of a log would pass for the whole.
        try:
            with closing(_looks(arguments)) as source:
                _follow(source, watch, output)
        except KeyboardInterrupt:
            if not watch.server:
                raise
        except MdsbenchError as error:
            watch.was_cut_off = isinstance(error, LostError)
            if watch.server:
                conclude()
            raise
        if not watch.seconds:
            raise MdsbenchError(
                f"{', '.join(watch.logs)} holds no login. Give mdsip's log `access` as it was "
                "written: not as UTF-16, and compressed only if it ends in .gz, .bz2 or .xz"
            )
        conclude()
    return 0


def _looks(arguments: argparse.Namespace) -> Generator[Any, None, None]:
    where = value_of(arguments, "server_host"), value_of(arguments, "launcher")
    if not arguments.past:
        return answers_from(*where, looks, arguments.port, arguments.log, arguments.duration)
    if arguments.port or arguments.log or arguments.duration:
        raise MdsbenchError(
            "--port, --log and --duration are for a live server. Drop them to read the past from "
            "the log, or give the log as --log FILE"
        )
    refuse_a_watch(Path(arguments.past[0]))
    return answers_from(*where, past_looks, arguments.past)


def _follow(source: Generator[Any, None, None], watch: Watch, output: Output | None) -> None:
    recent: deque[Look] = deque(maxlen=_LIVE_LOOKS)
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    saved, drawn = time.monotonic(), 0.0
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        for answer in source:
            if "error" in answer:
                raise MdsbenchError(printable(answer["error"]))
            look = msgspec.convert(answer, Look)
            if look.server and not (watch.started or console.is_terminal):
                console.print("Watching. Ctrl-C ends it with the answer", soft_wrap=True)
            watch.add(look)
            recent.append(look)
            now = time.monotonic()
            if (
                look.server
                and console.is_terminal
                and now - drawn >= _DRAW_EVERY_S
                and recent[0] is not look
            ):
                live.update(_screen(recent, watch, console.height - 4), refresh=True)
                drawn = now
            if output and look.server and now - saved >= _SAVE_EVERY_S:
                output.write(msgspec.json.encode(watch))
                saved = now


def _screen(recent: deque[Look], watch: Watch, rows: int) -> Group:
    """Like `top`, it shows the last few seconds."""
    lately = Watch(WATCH_FORMAT)
    for look in recent:
        lately.add(look)
    clients = users_of(lately) + [each for each in lately.clients if each.user == SHARED]
    table = clients_table(lately, clients, max(1, rows))
    state = f"The last {lately.seconds:.0f} s of {duration(watch.seconds)}. Ctrl-C gives the answer"
    return Group(Text(table.title, style="bold"), rich_table(table), Text(state))
