"""The step that `record`, `show` and `report` share: from a recording's file to its diagnosis."""

from functools import partial
from pathlib import Path

from mdsbench.analysis.programs.diagnosis import ProgramDiagnosis, diagnose
from mdsbench.inputs.secrets.requests import Secrecy
from mdsbench.recording.loading import scanning, traffic_in


def diagnose_file(path: Path, allowed: frozenset[str]) -> ProgramDiagnosis:
    """Diagnose a recording in bounded memory, however long it is."""
    with scanning(path) as (recording, traffic):
        return diagnose(recording, Secrecy(partial(traffic_in, path), allowed), traffic)
