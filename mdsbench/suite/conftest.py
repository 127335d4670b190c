"""The study reads test trees, so a site's own data gets a test of its own in its place."""

from pathlib import Path

import pytest

from mdsbench.plugin import options
from mdsbench.runner.planning import names_own_work


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    idle = "test_study.py" if names_own_work(options.given(config)) else "test_own_data.py"
    return collection_path.name == idle or None
