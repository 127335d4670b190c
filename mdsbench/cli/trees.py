"""`mdsbench trees build|verify`"""

import argparse
import shlex

from mdsbench.cli.parser import value_of
from mdsbench.engines.choice import choose_engine
from mdsbench.fixtures import store
from mdsbench.fixtures.definition import Recipe

_FOR_A_SITE = """
To have an existing mdsip serve these trees:
  1. Add this line to /etc/mdsplus.conf on the server. New connections will see it; mdsip -m
     needs a restart, and mdsip started in other ways needs it in its environment.
       mdsbench_path {folder}
  2. Let the accounts that mdsip maps its clients to enter each folder above it, and read it:
       chmod -R a+rX {quoted}
  3. From a client, check with `mdsbench doctor --server HOST:PORT`.
To undo it, take that line out and remove what was built:
       rm {quoted}/mdsbench[_-]*"""


def main(arguments: argparse.Namespace) -> int:
    engine = choose_engine(value_of(arguments, "engine"), arguments.mdsplus_dir)
    if arguments.action == "build":
        recipe = Recipe(value_of(arguments, "data"), value_of(arguments, "samples"))
        fixture = store.build(arguments.folder, recipe, engine)
        print(f"Built {_described(fixture)}")
        print(_FOR_A_SITE.format(folder=fixture.folder, quoted=shlex.quote(str(fixture.folder))))
        return 0

    fixture = store.Fixture.open(arguments.folder)
    if problems := store.verify(fixture, engine):
        print(*problems, sep="\n")
        print(f"Build them again with `mdsbench trees build {arguments.folder}`")
        return 1
    print(f"Verified with engine {engine.name}: {_described(fixture)}")
    return 0


def _described(fixture: store.Fixture) -> str:
    manifest, raw = fixture.manifest, fixture.manifest.workloads["raw"]
    return (
        f"{fixture.folder}: {manifest.recipe.samples:,} {manifest.recipe.data} samples, "
        f"compressed {raw.data_bytes / raw.stored_bytes['on']:.2f}:1, written by {manifest.writer}"
    )
