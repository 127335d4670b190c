"""A saved result as `--signals`, which repeats its signals and its shots."""

from pathlib import Path

import msgspec

from mdsbench.errors import MdsbenchError, printable
from mdsbench.files import read_bytes
from mdsbench.inputs.results import LARGEST_BYTES, load_result
from mdsbench.inputs.signal_entries import why_not_listed
from mdsbench.model.plan import Plan


def saved_plan(path: Path) -> Plan | None:
    """The plan of the result at `path`, or None if that is some other list."""
    if not path.is_file():  # A pipe can be read only once.
        return None
    try:
        keys = msgspec.json.decode(read_bytes(path, LARGEST_BYTES), type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if not {"plan", "engine_version", "cases"} <= keys.keys():
        return None
    if "format" not in keys:
        raise MdsbenchError(
            f"--signals: {path} is what --format json printed. Give the result that the run saved"
        )
    result = load_result(path)
    has_read_nothing = result.survey and all(each.skipped for each in result.cases)
    if result.plan.replay or not result.plan.signals or has_read_nothing:
        raise MdsbenchError(
            f"--signals: {path} is a result that read no signals. Give one that did, or a list"
        )
    if why := why_not_listed(result.plan.signals):
        raise MdsbenchError(f"--signals: a signal in {path} {printable(why)}. Give a list instead")
    return result.plan
