"""The study as tests: `pytest --pyargs mdsbench.suite`."""
