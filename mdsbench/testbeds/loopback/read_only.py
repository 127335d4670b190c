"""Keeps an archive from being written where there is no mount namespace to make it read-only in.

Landlock lets any process give up the right to write, for itself and all that it starts. Without
Landlock, an archive is served only if this user could not write to it in any case.
"""

import ctypes
import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from mdsbench.errors import printable
from mdsbench.hosts.processes import libc_call
from mdsbench.testbeds.lab.read_only import NotProtectedError
from mdsbench.workloads.archive.search import MOST_NAMES

# From linux/landlock.h. The calls have the same numbers on every common architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION, _PATH_BENEATH = 1, 1
_FIRST_VERSION_TO_COVER_TRUNCATION = 3
_CHANGE_A_FILE = 1 << 1 | 1 << 14
_CHANGE_A_FOLDER = sum(1 << bit for bit in range(4, 14))
_PR_SET_NO_NEW_PRIVS = 38

_libc = ctypes.CDLL(None)


def has_landlock() -> bool:
    version: int = _libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_FOR_VERSION)
    return version >= _FIRST_VERSION_TO_COVER_TRUNCATION


def give_up_writing(_agent: object, archive: Sequence[Path], needed: Sequence[Path]) -> None:
    """For a host's agent to call. What is `needed` stays writable, unless the archive is there."""
    rights = struct.pack("Q", _CHANGE_A_FILE | _CHANGE_A_FOLDER)
    ruleset = _libc.syscall(_CREATE_RULESET, rights, ctypes.c_size_t(len(rights)), 0)
    for place in (each.resolve() for each in needed if each.exists()):
        if not any(place.is_relative_to(each) or each.is_relative_to(place) for each in archive):
            opened = os.open(place, os.O_PATH)
            rule = struct.pack("=Qi", _CHANGE_A_FILE | _CHANGE_A_FOLDER * place.is_dir(), opened)
            libc_call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(opened)
    libc_call("prctl", _PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    libc_call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def check_not_writable(archive: Sequence[Path]) -> None:
    for count, path in enumerate(_everything_in(archive)):
        if count > MOST_NAMES:
            cause = "it has too many files to check that you can write to none"
        elif os.access(path, os.W_OK):
            cause = f"you can write to {printable(path)}"
        else:
            continue
        raise NotProtectedError(
            "the archive is not served, since it takes the lab or Landlock of Linux 6.2 to keep "
            f"it read-only, and {cause}. Serve a copy after `chmod -R a-w`, or use --server"
        )


def _everything_in(folders: Sequence[Path]) -> Iterator[str]:
    for top in folders:
        for folder, _, files in os.walk(top):
            yield folder
            yield from (f"{folder}/{name}" for name in files)
