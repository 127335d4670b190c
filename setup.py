"""Puts the data folders into the wheel. They stay at the top of the repository, once."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

DATA = ["expressions/*", "plans/*.toml", "results/study.toml", "trees/*.toml", "tuning/*.conf"]


class BuildWithData(build_py):
    def run(self):
        super().run()
        if self.editable_mode:
            return
        for source in self.data_sources():
            target = Path(self.build_lib, "mdsbench", "data", source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)

    def get_source_files(self):
        return super().get_source_files() + [str(path) for path in self.data_sources()]

    def data_sources(self):
        return [path for pattern in DATA for path in sorted(Path().glob(pattern))]


setup(cmdclass={"build_py": BuildWithData})
