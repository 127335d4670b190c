"""Which versions of MDSplus the two ends of a case reported."""

from mdsbench.model.releases import release_in
from mdsbench.model.result import CaseResult, Result


def client_version(record: CaseResult) -> str | None:
    """What the clients' library said. Hosts that differ each add their own."""
    return ", ".join(sorted({each.engine_version for each in record.software.values()})) or None


def engine_versions(result: Result) -> str:
    """The version of the run's engine, or that of each installation that its clients used."""
    named = (client_version(each) for each in result.cases if each.case.client_mdsplus)
    return " and ".join(dict.fromkeys(filter(None, named))) or result.engine_version


def server_version(record: CaseResult) -> str | None:
    """What the server said. It is None if the case used no server, or none was asked."""
    told = record.server_versions or []
    return ", ".join(sorted({release_in(each) or each for each in told})) or None
