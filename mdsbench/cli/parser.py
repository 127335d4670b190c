"""Every command and flag."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdsbench import __version__
from mdsbench.cli.flags import (
    FORMATS,
    CommandLine,
    add_allowed_functions,
    add_axes_and_settings,
    add_command,
    add_details,
    add_format,
    add_options,
    add_output,
    checked,
)
from mdsbench.cli.jobs import OTHER_HOSTS, WRITERS
from mdsbench.inputs.plans import shipped_plans
from mdsbench.model.axes import AXES
from mdsbench.model.options import Option, seconds, whole
from mdsbench.model.rules import RULES
from mdsbench.model.settings import SETTINGS

SHELLS = ("bash", "zsh", "tcsh")

_ENGINE = ("--engine", "--mdsplus-dir")
_SAVED = "a file that `survey`, `run`, `record` or `watch` saved"
_PROFILE = "a shipped profile's name, or a file"


def build_parser() -> argparse.ArgumentParser:
    parser = CommandLine(
        prog="mdsbench",
        description="Find out which MDSplus client, compression and TCP settings read fastest.",
        epilog="`mdsbench` alone prints a guide by job. `mdsbench COMMAND --help` has examples.",
    )
    parser.add_argument("--version", action="version", version=f"mdsbench {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (
        _survey,
        _run,
        _record,
        _watch,
        _show,
        _compare,
        _history,
        _report,
        _advise,
        _trees,
        _serve,
        _tuning,
        _doctor,
    ):
        add(commands)
    completion = add_command(commands, "completion", "print a script that completes flags on Tab")
    completion.add_argument("shell", choices=SHELLS, metavar="SHELL", help=", ".join(SHELLS))
    return parser


def given(arguments: argparse.Namespace) -> dict[str, Any]:
    """The axes and settings on the command line, as typed."""
    options = AXES | SETTINGS
    return {k: v for k, v in vars(arguments).items() if k in options and v is not None}


def value_of(arguments: argparse.Namespace, name: str) -> Any:
    """One axis or setting, checked, or else its default."""
    option, typed = (AXES | SETTINGS)[name], getattr(arguments, name)
    return option.default if typed is None else option.parse(typed)


def _survey(commands: Any) -> None:
    summary = "find what is slow in a site's data, and prove what would cure it"
    survey = add_command(commands, "survey", summary, "--server HOST --tree TREE [FLAGS]")
    survey.epilog = "With no --budget, it takes at most 2 minutes. It never writes at the site."
    add_options(survey, ["--server", "--tree", "--archive", "--shots", "--allow-functions"])
    add_options(survey, ["--link", "--budget", "--max-mb-s", "--connect-rate", *_ENGINE])
    add_output(survey)
    add_details(survey)
    add_format(survey)


def _run(commands: Any) -> None:
    run = add_command(commands, "run", "measure, print the answer and save it", "[PLAN] [FLAGS]")
    run.epilog = "A comma list, such as --clients 1,6, measures each value."
    plans = ", ".join(shipped_plans())
    run.add_argument(
        "plan", nargs="?", metavar="PLAN", help=f"{plans}, or a TOML file (default: study)"
    )
    add_axes_and_settings(run, lists=[axis.flag for axis in AXES.values()])
    run.add_argument(
        "--dry-run", action="store_true", help="list the cases and the hosts, and start nothing"
    )
    run.add_argument(
        "--resume", type=Path, metavar="RESULT", help="go on with the interrupted run in this file"
    )
    add_details(run)
    add_format(run)


def _record(commands: Any) -> None:
    summary = "run a program unchanged, and say why its reads are slow"
    record = add_command(commands, "record", summary, "[FLAGS] -- PROGRAM...")
    record.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="PROGRAM", help="a command with its arguments"
    )
    record.add_argument(
        "--capture", type=Path, metavar="FILE", help="read tcpdump's file, and run no program"
    )
    record.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="where to save the recording (default: ./results/)",
    )
    add_allowed_functions(record)
    add_details(record)


def _watch(commands: Any) -> None:
    summary = "show who is loading a live server, with no load of its own"
    watch = add_command(commands, "watch", summary, "[LOG...] [FLAGS]")
    watch.add_argument(
        "past", nargs="*", metavar="LOG", help="tell of the past, from these logs alone"
    )
    watch.add_argument(
        "--server-host", metavar="HOST", help="watch that host over ssh (default: this one)"
    )
    add_options(watch, ["--launcher"])
    watch.add_argument(
        "--duration",
        type=checked("duration", seconds),
        metavar="TIME",
        help="end after this long, such as 30s or 24h (default: at Ctrl-C)",
    )
    watch.add_argument(
        "--port",
        type=checked("port", whole(1, 65_535)),
        action="append",
        default=[],
        metavar="PORT",
        help="mdsip's port, if it is not found; repeat it for several",
    )
    watch.add_argument(
        "--log", action="append", default=[], metavar="FILE", help="mdsip's log, if it is not found"
    )
    watch.add_argument(
        "--output", type=Path, metavar="FILE", help="save it each minute, for `show` and `report`"
    )
    add_details(watch)
    add_format(watch)


def _show(commands: Any) -> None:
    show = add_command(commands, "show", "print a result or a recording again", "RESULT [FLAGS]")
    show.add_argument("result", type=Path, metavar="RESULT", help=_SAVED)
    add_allowed_functions(show)
    add_details(show)
    add_format(show)


def _compare(commands: Any) -> None:
    summary = "compare a result with an earlier one, and exit 1 on a regression"
    compare = add_command(commands, "compare", summary, "OLD NEW [FLAGS]")
    compare.add_argument(
        "old",
        type=Path,
        metavar="OLD",
        help="the result or recording before the change, or a folder of nights",
    )
    compare.add_argument("new", type=Path, metavar="NEW", help="the result or recording after it")
    for rule in RULES.values():
        _add_rule(compare, rule)
    add_allowed_functions(compare)
    add_format(compare)


def _history(commands: Any) -> None:
    summary = "find the nights on which saved runs changed"
    history = add_command(commands, "history", summary, "PATH... [FLAGS]")
    history.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="results or pytest-benchmark's saved runs, or folders of them",
    )
    about = "leave out changes that are smaller than this (default: 0%)"
    _add_rule(history, replace(RULES["threshold"], default=0.0, help=about))
    _add_rule(history, RULES["since"])
    history.add_argument(
        "--details", action="store_true", help="list every case, change, odd night and gap"
    )
    add_format(history, (*FORMATS, "html"))


def _add_rule(command: argparse.ArgumentParser, rule: Option) -> None:
    command.add_argument(
        rule.flag,
        type=rule.parse,
        default=rule.default,
        metavar=rule.metavar,
        help=rule.help.replace("%", "%%"),
    )


def _report(commands: Any) -> None:
    summary = "write one HTML page of decisions from what you measured"
    report = add_command(commands, "report", summary, "PATH... [FLAGS]")
    report.add_argument(
        "results",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="results, recordings, watches and folders of nights, in any mix",
    )
    report.add_argument(
        "--output", type=Path, metavar="FILE", help="the page (default: beside the first PATH)"
    )
    add_allowed_functions(report)


def _advise(commands: Any) -> None:
    summary = "search for a faster set-up, or predict another link"
    advise = add_command(commands, "advise", summary, "[FLAGS]")
    advise.epilog = (
        "In a comma list, the first value is your set-up now. The others are tried.\n"
        "With no --budget, it takes at most 3 minutes."
    )
    tried = [axis.flag for axis in AXES.values() if axis.is_advised]
    # Advice is about how fast readers can go, so it has no use for writers or for a set rate.
    add_axes_and_settings(advise, lists=[*tried, "--fix"], unlisted=["--rate", *WRITERS.flags])
    advise.add_argument(
        "--from", dest="source", type=Path, metavar="RESULT", help="predict --link from this result"
    )
    add_details(advise)
    add_format(advise, ("table", "json", "markdown"))


def _trees(commands: Any) -> None:
    trees = add_command(commands, "trees", "build or verify test trees, or mark a scratch folder")
    actions = trees.add_subparsers(dest="action", required=True, metavar="ACTION")
    build = add_command(actions, "trees build", "write the test trees into a folder", "DIR [FLAGS]")
    verify = add_command(
        actions, "trees verify", "check a folder's files, and read every node", "DIR [FLAGS]"
    )
    scratch = add_command(actions, "trees scratch", "mark a folder that writers may use", "DIR")
    scratch.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    add_options(build, ["--data", "--samples"])
    for action in (build, verify):
        action.add_argument("folder", type=Path, metavar="DIR", help="the folder of the trees")
        add_options(action, _ENGINE)


def _serve(commands: Any) -> None:
    serve = add_command(commands, "serve", "serve the test trees to other hosts", "[FLAGS]")
    serve.add_argument(
        "--listen",
        default="127.0.0.1:8000",
        metavar="HOST:PORT",
        help="the address to serve on (default: %(default)s)",
    )
    serve.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="HOSTS",
        help="the hosts, addresses or networks that may connect, as a comma list",
    )
    serve.add_argument(
        "--ptdata-port",
        type=checked("ptdata-port", whole(0, 65_535)),
        default=0,
        metavar="PORT",
        help="the port of the second server, which stands in for PTDATA (default: any free one)",
    )
    serve.add_argument(
        "--trees", type=Path, metavar="DIR", help="the folder of the trees (default: the cache)"
    )
    serve.add_argument(
        "--scratch", type=Path, metavar="DIR", help="offer this new or empty folder to writers"
    )
    served = [axis.flag for axis in AXES.values() if axis.is_served]
    add_options(serve, [*_ENGINE, *served])


def _tuning(commands: Any) -> None:
    tuning = add_command(commands, "tuning", "list, compare, apply and undo TCP profiles")
    actions = tuning.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return add_command(actions, f"tuning {name}", summary)

    action("list", "name the shipped profiles")

    show = action("show", "print a profile's settings, ignored lines and warnings")
    show.add_argument("profile", metavar="PROFILE", help=_PROFILE)
    add_format(show, ("table", "json", "sysctl"), ", which is a file for /etc/sysctl.d")

    diff = action("diff", "compare a profile with this host, or with another profile")
    diff.add_argument("profile", metavar="PROFILE", help=_PROFILE)
    diff.add_argument("other", metavar="OTHER", nargs="?", help="a second profile")

    action("status", "print this host's values, and say whether mdsbench has tuned it")

    apply = action("apply", "tune this host until `restore`; needs root or `sudo -n`")
    apply.add_argument("profile", metavar="PROFILE", help=_PROFILE)
    apply.add_argument(
        "--for", dest="lasting", metavar="TIME", help="restore after this long, such as 90s or 30m"
    )

    sudoers = action("sudoers", "print the narrowest sudo rule that allows a profile here")
    sudoers.add_argument("profiles", metavar="PROFILE", nargs="+", help=_PROFILE)
    sudoers.add_argument("--user", metavar="NAME", help="whom the rule is for; by default, you")

    action("restore", "put back the values that this host had before")


def _doctor(commands: Any) -> None:
    summary = "check this machine or a server, and say how to mend it"
    doctor = add_command(commands, "doctor", summary, "[FLAGS]")
    lists = ("--server", "--mode")
    add_options(doctor, [*lists, "--signals", "--shots", "--tree", "--timeout"], lists)
    add_options(doctor, ["--tree-path", "--local-path", *_ENGINE, *OTHER_HOSTS.flags])
