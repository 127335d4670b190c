"""The signs that part of a program's work was done where it could not be recorded, in words."""

from collections import Counter

from mdsbench.builtin.descriptors import decode_text
from mdsbench.errors import printable
from mdsbench.recording import limits
from mdsbench.recording.events import Sign

OTHER_CLOCK = (
    "A worker ran on another host or clock, and was left out. "
    "Start `mdsbench record` there, around the worker"
)

_SENTENCES = {
    Sign.LOCAL_TREE: "It opened {} on a disk or NFS, where reads are not seen. "
    "Time them with `mdsbench run --mode local`",
    Sign.TRANSPORT: "It connected through {}://, which is not followed. "
    "Record it with a plain host:port",
    Sign.CLEARED: "{} ran with a cleared environment, and was not recorded. "
    "Pass on LD_PRELOAD and the MDSBENCH_ variables, or record it by itself",
    Sign.UNLOADED: "{} is static, setuid or 32-bit, and was not recorded. "
    "Record an ordinary build of it, as the user that it runs as",
    Sign.OUTLIVED: "{} still ran when the program ended. "
    "Have the program wait for it, or record it by itself",
}
_SSH = (
    "It ran ssh, and neither ssh:// nor work on another host is seen. "
    "Use a plain host:port, or start `mdsbench record` on that host"
)
_LAUNCHED = (
    "It ran {0}, and workers on other hosts are not seen. "
    "Start `mdsbench record` there, around the worker"
)
_SERVICE = "It waited {} s for {}, which is not mdsip. If that reads for the program, record it too"

# mpirun is not among these: it runs one of them if it has to reach another host.
_LAUNCHERS = {"srun", "sbatch", "qsub", "qrsh", "bsub", "blaunch", "jsrun", "aprun", "pbsdsh"}
_LAUNCHERS |= {"condor_submit", "rsh", "pdsh"}
# Name lookups and the desktop keep programs waiting too, and read no trees for them.
_SYSTEM_SOCKETS = ("nscd", "/sss/", "/systemd/", "X11-unix", "wayland", "dbus", "/bus")
_SYSTEM_PORTS = {53, 389, 636, *range(6000, 6064)}
_LEAST_S, _LEAST_SHARE = 0.1, 0.05
_MOST_NAMES = 3


class Signs:
    """Gathers them from a recording's events."""

    def __init__(self) -> None:
        self._names: dict[int, Counter[str]] = {each: Counter() for each in Sign}
        self._launchers: set[str] = set()
        self._own_services: set[int | str] = set()
        self._waits_ns: Counter[tuple[str, int | str]] = Counter()

    def add(self, body: bytes, lasted_ns: int) -> None:
        names = self._names.get(body[0]) if body else None
        if names is not None and len(names) < limits.PROCESSES:
            names[printable(decode_text(body[1:256]))] += lasted_ns

    def started(self, program: bytes) -> None:
        if (name := decode_text(program)) in _LAUNCHERS or name == "ssh":
            self._launchers.add(name)

    def listened(self, port: int, path: str) -> None:
        if len(self._own_services) < limits.PROCESSES:
            self._own_services.add(port or path)

    def waited(self, port: int, address: str, name: str, lasted_ns: int) -> None:
        """`name` is the host's, or the path of a socket that has no port."""
        if port in _SYSTEM_PORTS or (not port and any(each in name for each in _SYSTEM_SOCKETS)):
            return
        if len(self._waits_ns) < limits.PROCESSES:
            service = f"{name or address}:{port}" if port else name
            self._waits_ns[printable(service), port or name] += lasted_ns

    def sentences(self, wall_s: float) -> list[str]:
        """Helpers such as ldconfig come and go unseen in any program, so brief ones pass."""
        least_ns = 1e9 * max(_LEAST_S, _LEAST_SHARE * wall_s)
        found = []
        for sign, sentence in _SENTENCES.items():
            is_timed = sign in (Sign.CLEARED, Sign.UNLOADED)
            longest = self._names[sign].most_common(1 if sign is Sign.LOCAL_TREE else _MOST_NAMES)
            if not is_timed or self._names[sign].total() >= least_ns:
                found += [sentence.format(name) for name, _ in longest]
        found += [_SSH if n == "ssh" else _LAUNCHED.format(n) for n in sorted(self._launchers)]
        services = [
            _SERVICE.format(round(waited_ns / 1e9, 1), service)
            for (service, place), waited_ns in self._waits_ns.most_common()
            if waited_ns >= least_ns and place not in self._own_services
        ]
        return found + services[:_MOST_NAMES]
