"""The facts of how this host runs mdsip, for `doctor` to judge."""

import fnmatch
import glob
import os
import re
import threading
from collections import Counter
from typing import Any, Dict, Iterator, List, Optional

from mdsbench.hosts.on_server.listeners import listeners, processes, systemctl, text_of

Facts = Dict[str, Any]

ROTATION_FILES = ["/etc/logrotate.conf", "/etc/logrotate.d/*"]
MOUNTS = "/proc/mounts"
_ESTABLISHED, _CLOSE_WAIT = "01", "08"
_PATIENCE_S = 3


def set_up() -> Iterator[Facts]:
    found = listeners()
    for each in found:
        peers = Counter(_peers(each["port"]))
        each["in_use"], each["most_of_a_host"] = sum(peers.values()), max([0, *peers.values()])
        each["logs"] = _logs(each["log"]) if each["log"] else []
        if "unit" in each:
            failed = systemctl("list-units", "--state=failed", "--no-legend", each["unit"] + "@*")
            each["failed"] = None if failed is None else failed.count(".service")
    paths = _tree_paths([each["command_setting"].partition(", line")[0] for each in found])
    terms = {term.strip() for each in paths for term in each["value"].split(";")}
    tops = {term: _fixed_part(term) for term in terms if term[:1] == "/" and "::" not in term}
    folders = {top: _folder(top) for top in set(tops.values())}
    yield {
        "listeners": found,
        "paths": paths,
        "folders": {term: folders[top] for term, top in tops.items()},
    }


def _peers(port: int) -> Iterator[str]:
    for path in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(path) as table:
            for _, here, there, state, *_ in map(str.split, table):
                if state in (_ESTABLISHED, _CLOSE_WAIT) and here.endswith(f":{port:04X}"):
                    yield there.partition(":")[0]


def _logs(access: str) -> List[Facts]:
    rules = "\n".join(text_of(path) for each in ROTATION_FILES for path in glob.glob(each))
    heads = re.sub(r"#.*|\{[^}]*\}", " ", rules).replace('"', " ").split()
    found = []
    for path in dict.fromkeys([access, os.path.join(os.path.dirname(access), "errors")]):
        try:
            size: Optional[int] = os.stat(path).st_size
        except PermissionError:
            size = None
        except OSError:
            continue
        is_rotated = any(fnmatch.fnmatch(path, each) for each in heads)
        found.append({"path": path, "bytes": size, "is_rotated": is_rotated})
    return found


def _tree_paths(scripts: List[str]) -> List[Facts]:
    """A running mdsip has the last word. Otherwise the files that set its variables do."""
    roots = [text_of("/etc/.mdsplus_dir").strip() or "/usr/local/mdsplus"]
    roots += [os.path.dirname(os.path.dirname(each)) for each in scripts]
    files = [f"{root}/{name}/envsyms" for root in roots for name in ("etc", "local")]
    written: Dict[str, Facts] = {}
    for path in dict.fromkeys([*scripts, *files, "/etc/mdsplus.conf"]):
        for number, line in enumerate(text_of(path).splitlines(), 1):
            found = re.match(r"\s*(?:export\s+)?([a-z0-9_]+_path)[=\s]\s*(\S+)\s*([<>]?)", line)
            if found:
                name, value = found.group(1), re.sub(r"[\"'\\]", "", found.group(2))
                if name in written:  # In envsyms, > adds to the end and < to the start.
                    old = written[name]["value"]
                    value = {">": f"{old};{value}", "<": f"{value};{old}"}.get(
                        found.group(3), value
                    )
                written[name] = {"name": name, "value": value, "place": f"{path}, line {number}"}
    running = {
        (found.group(1), found.group(2))
        for pid, words in processes()
        if os.path.basename(words[0]) == "mdsip"
        for found in re.finditer(r"(?:^|\0)(\w+_path)=([^\0]*)", text_of(f"/proc/{pid}/environ"))
    }
    return [
        {"name": name, "value": value, "place": written.get(name, {}).get("place")}
        for name, value in sorted(running)
    ] or list(written.values())


def _fixed_part(term: str) -> str:
    """The folder above any part that depends on the tree, the shot or a variable."""
    start = re.split(r"[~$]", term)[0]
    return term if start == term else os.path.dirname(start)


def _folder(path: str) -> Facts:
    """A file server that is down makes any look at its folders hang, so a thread looks."""
    found: Facts = {"path": path, "fault": "hangs"}

    def look() -> None:
        try:
            room, real = os.statvfs(path), os.path.realpath(path) + "/"
        except OSError as error:
            found["fault"] = "hidden" if isinstance(error, PermissionError) else "absent"
            return
        mounts = [line.split() for line in reversed(text_of(MOUNTS).splitlines())]
        above = [m for m in mounts if real.startswith(m[1].replace("\\040", " ").rstrip("/") + "/")]
        _, mount, kind, options, *_ = max(above or [["", "/", "?", ""]], key=lambda m: len(m[1]))
        free = room.f_bavail / room.f_blocks if room.f_blocks else None
        found.update(fault=None, mount=mount, kind=kind, options=options.split(","), free=free)

    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    thread.join(_PATIENCE_S)
    return dict(found)
