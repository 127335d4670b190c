"""A local copy of a site's signals: who makes it, and which cases can have one."""

from dataclasses import replace

from mdsbench.model.axes import Case

MAKING = "the copy"
"""Stands for the experiment of the clients that make a copy."""
NO_H5PY = "mode hdf5 needs h5py. In mdsbench's folder, run `pip install '.[hdf5]'`"


def source_of(case: Case) -> Case:
    """The case that fetches this one's data. A copy is made as mdsh5 does it: by thin clients,
    which keep their connections and open each shot once."""
    if not case.traits.reads_a_copy:
        return case
    return replace(case, experiment=MAKING, mode="thin", habit="reuse")


def why_no_copy(case: Case) -> str | None:
    if case.workload != "signals":
        return "mode hdf5 copies a list of your own signals. Give --signals and --shots"
    if case.writers:
        return "readers of a local copy leave the server alone, so they cannot try its writers"
    return None
