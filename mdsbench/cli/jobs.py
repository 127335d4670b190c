"""Where each flag stands in the help: under which job, and whether `--help` shows it."""

from typing import NamedTuple


class FlagGroup(NamedTuple):
    title: str
    common: tuple[str, ...] = ()
    """`--help` shows these. A command with few flags shows its others too."""
    others: tuple[str, ...] = ()

    @property
    def flags(self) -> tuple[str, ...]:
        return self.common + self.others


WRITERS = FlagGroup(
    "writers, which need real MDSplus",
    others=(
        *("--writers", "--write", "--write-every", "--deadline", "--write-mode"),
        *("--write-samples", "--until-late", "--allow-writes", "--scratch", "--scratch-mb"),
    ),
)
OTHER_HOSTS = FlagGroup(
    "clients on other hosts",
    common=("--hosts",),
    others=(
        *("--server-host", "--launcher", "--interface", "--control-port"),
        *("--remote-python", "--remote-setup"),
    ),
)
JOBS = (
    FlagGroup(
        "reading your own data",
        common=("--server", "--signals", "--shots", "--tree", "--archive"),
        others=(
            "--include",
            "--time-range",
            "--resample",
            "--tree-path",
            "--local-path",
            "--before-round",
        ),
    ),
    FlagGroup(
        "recorded programs", common=("--replay",), others=("--fix", "--pauses", "--allow-functions")
    ),
    FlagGroup(
        "the test trees",
        common=("--workload",),
        others=("--samples", "--data", "--compression", "--trees"),
    ),
    FlagGroup(
        "how the clients read",
        common=("--mode", "--clients"),
        others=("--workers", "--habit", "--batch", "--rate"),
    ),
    FlagGroup(
        "the network",
        common=("--link",),
        others=("--loss", "--queue", "--transport", "--testbed"),
    ),
    FlagGroup(
        "tuning",
        common=("--profile",),
        others=(
            *("--tune-hosts", "--congestion", "--tcp-window", "--wire-compression", "--malloc"),
            *("--for", "--user"),
        ),
    ),
    FlagGroup(
        "the server that mdsbench starts",
        others=(
            *("--listen", "--allow", "--ptdata-port"),
            *("--server-model", "--server-cpus", "--relay", "--cache"),
        ),
    ),
    FlagGroup(
        "which MDSplus",
        others=("--engine", "--mdsplus-dir", "--client-mdsplus", "--server-mdsplus"),
    ),
    WRITERS,
    OTHER_HOSTS,
    FlagGroup(
        "protecting a server that others use",
        common=("--dry-run",),
        others=("--max-mb-s", "--connect-rate", "--yes"),
    ),
    FlagGroup(
        "how long to measure",
        common=("--budget",),
        others=(
            "--rounds",
            "--duration",
            "--requests",
            "--quick",
            "--timeout",
            "--seed",
            "--resume",
        ),
    ),
    FlagGroup(
        "using earlier results", common=("--from",), others=("--threshold", "--drift", "--since")
    ),
    FlagGroup(
        "what is printed and saved",
        common=("--output", "--format", "--details"),
        others=("--help", "--help-all", "--version"),
    ),
)
"""In the order of the help. A flag that no job names stands last in `--help-all`."""
