"""What holds for a whole run. A field added here becomes a flag and a plan key."""

from dataclasses import dataclass

from mdsbench.plan.options import one_of, option, options_of, seconds, switch, whole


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
        one_of(["auto", "lab", "loopback"]),
        "NAME",
        "lab, loopback, or auto: the lab where the kernel allows it",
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
    rounds: int = option(5, whole(1, 1000), "N", "timed windows for each case")
    duration: float = option(1.0, seconds, "SECONDS", "length of a round")
    quick: bool = option(False, switch, "", "one round, so no intervals and no winners")
    timeout: float | None = option(
        None, seconds, "SECONDS", "limit on one connect, open or read; by default it suits the link"
    )
    seed: int = option(1, whole(0, 2**32 - 1), "N", "seeds the order of cases")


SETTINGS = options_of(Settings)
