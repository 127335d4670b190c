"""What holds for a whole run. A field added here becomes a flag and a plan key."""

import shlex
from dataclasses import dataclass

from mdsbench.errors import MdsbenchError
from mdsbench.model.archive import parse_archive
from mdsbench.model.options import one_of, option, options_of, positive, seconds, switch, whole

ON_REAL_HOSTS = ("site", "cluster")
"""The testbeds whose hosts may differ from each other."""
COMMANDS = ("launcher", "remote_setup", "before_round")
HIDDEN_COMMAND = "COMMAND"
"""These settings may hold secrets, so this word is saved and printed in their place."""


def _launcher(text: str) -> str:
    try:
        if any("{host}" in word for word in shlex.split(text)):
            return text
    except ValueError as error:
        raise MdsbenchError(f"{error}. Check its quotes") from None
    raise MdsbenchError("it must say where the host's name goes, as in 'ssh -p 2222 {host}'")


@dataclass(frozen=True)
class Settings:
    engine: str = option(
        "auto",
        one_of(["auto", "mdsplus", "builtin"]),
        "NAME",
        "mdsplus, builtin, or auto: real MDSplus where it is installed",
    )
    mdsplus_dir: str | None = option(None, str, "DIR", "where MDSplus is, if not in MDSPLUS_DIR")
    testbed: str = option(
        "auto",
        one_of(["auto", "lab", "loopback", "site", "cluster"]),
        "NAME",
        "lab, loopback, site, cluster, or auto: site with --server, cluster with --server-host "
        "alone, else the lab where the kernel allows it",
    )
    tune_hosts: str | None = option(
        None,
        one_of(["server", "clients", "all"]),
        "WHICH",
        "set each profile on real hosts (server, clients or all), and restore them afterwards",
    )
    trees: str | None = option(
        None, str, "DIR", "read fixtures from `mdsbench trees build DIR`, not from the cache"
    )
    rounds: int = option(
        5,
        whole(1, 1000),
        "N",
        "timed rounds for each case; by default, as many as settle each comparison",
    )
    budget: float | None = option(
        None, seconds, "TIME", "the longest that it may take, such as 90s or 5m"
    )
    duration: float = option(1.0, seconds, "SECONDS", "length of a round")
    quick: bool = option(False, switch, "", "one round of 0.5 s, so no intervals and no winners")
    timeout: float | None = option(
        None, seconds, "SECONDS", "limit on one connect, open or read; by default it suits the link"
    )
    seed: int = option(1, whole(0, 2**32 - 1), "N", "seeds the order of cases")

    signals: str | None = option(None, str, "FILE", "your own signals: a file, a list or wildcards")
    shots: str | None = option(
        None, str, "SHOTS", "a file or a list such as 100-120; else the newest"
    )
    tree: str | None = option(None, str, "NAME", "the tree to sample, or of signals that name none")
    replay: str | None = option(
        None, str, "RECORDING", "replay the reads that `mdsbench record` saved"
    )
    allow_functions: str | None = option(
        None, str, "NAMES", "your own TDI functions that only read, which may then be called"
    )
    archive: str | None = option(
        None,
        parse_archive,
        "DIR",
        "your own trees, for the lab to serve read-only",
    )
    before_round: str | None = option(
        None, str, "COMMAND", "a shell command to run here before each round, to drop caches"
    )
    local_path: str | None = option(
        None, str, "DIR", "where mode local finds trees (default: your <tree>_path)"
    )
    tree_path: str | None = option(
        None, str, "PATH", "where distributed clients find trees (default: yours, else SERVER::)"
    )
    max_mb_s: float | None = option(
        None, positive, "MB/S", "cap on the load of all clients together"
    )
    connect_rate: float = option(
        20.0, positive, "N", "most connections a second to a site's server, over all hosts"
    )
    yes: bool = option(False, switch, "", "allow more than 32 clients on a site's server")

    until_late: bool = option(
        False, switch, "", "raise --clients step by step, and stop once the writers are late"
    )
    allow_writes: bool = option(
        False, switch, "", "let writers write to the scratch folder of a site's server"
    )
    scratch: str | None = option(
        None, str, "DIR", "a new or empty folder for our own server's writes (default: the cache)"
    )
    scratch_mb: float = option(2000.0, positive, "MB", "the most that one round may write")

    hosts: str | None = option(
        None, str, "HOSTS", "run clients on a,b,c, node[01-16], the hosts in a file, or slurm"
    )
    server_host: str | None = option(
        None,
        str,
        "HOST",
        "the server's host, to see its load and set-up, tune it, or start a server",
    )
    launcher: str | None = option(
        None, _launcher, "'PREFIX {host}'", "how to run a command on a host (default: ssh)"
    )
    interface: str | None = option(None, str, "NAME", "the network for control traffic")
    control_port: int | None = option(
        None, whole(1, 65_531), "PORT", "fix the control port; workers use the four after it"
    )
    remote_python: str | None = option(None, str, "PATH", "the hosts' Python (default: this one)")
    remote_setup: str | None = option(
        None, str, "COMMAND", "run first on each host, such as 'module load mdsplus'"
    )


SETTINGS = options_of(Settings)
