"""The one function behind both fronts: it takes a plan and returns a result."""

import os
import time
from contextlib import closing
from pathlib import Path

from mdsbench.engines.choice import choose_engine
from mdsbench.plan.model import Plan
from mdsbench.result.model import Result
from mdsbench.result.store import check_output, save_result
from mdsbench.runner.observer import Observer
from mdsbench.runner.runner import Runner
from mdsbench.testbeds.base import Context
from mdsbench.testbeds.choice import open_testbed


def run(
    plan: Plan, output: str | os.PathLike[str] | None = None, observer: Observer | None = None
) -> Result:
    """Measure every case of `plan`. With `output`, the result is saved there after each round."""
    observer = Observer() if observer is None else observer
    path = Path(output) if output else None
    if path:
        check_output(path)
    began = time.monotonic()
    notices: list[str] = []

    def notice(text: str) -> None:
        notices.append(text)
        observer.notice(text)

    for note in plan.notes:
        notice(note)
    engine = choose_engine(plan.settings.engine, plan.settings.mdsplus_dir)
    context = Context(plan, engine, notice, observer.confirm)
    with closing(open_testbed(context)) as testbed:
        runner = Runner(context, testbed)
        result = runner.result
        result.notices = notices
        for _ in runner.rounds(observer):
            result.elapsed_s = time.monotonic() - began
            if path:
                save_result(result, path)
    return result
