"""`mdsbench trees build|verify`"""

import argparse

from mdsbench.cli.parser import value_of
from mdsbench.engines.choice import choose_engine
from mdsbench.fixtures import store
from mdsbench.fixtures.definition import Recipe


def main(arguments: argparse.Namespace) -> int:
    engine = choose_engine(value_of(arguments, "engine"), arguments.mdsplus_dir)
    if arguments.action == "build":
        recipe = Recipe(value_of(arguments, "data"), value_of(arguments, "samples"))
        print(f"Built {_described(store.build(arguments.folder, recipe, engine))}")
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
