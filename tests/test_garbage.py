"""Plans, host lists and results that are not what they should be give our own error, or work."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mdsbench
from mdsbench.cli import show
from mdsbench.cluster.hostlist import expand_hosts
from mdsbench.plan.axes import AXES
from mdsbench.plan.settings import SETTINGS

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
FORMAT_1 = Path(__file__).with_name("format-1.json")
VALUES = st.one_of(st.integers(-2, 10**20), st.floats(), st.booleans(), st.text(max_size=12))


@seeded
@given(
    st.dictionaries(
        st.sampled_from([*AXES, *SETTINGS, "experiment"]), VALUES | st.lists(VALUES), max_size=3
    )
)
def test_any_plan(keys):
    Path("plan.toml").write_text(
        "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
    )
    with suppress(mdsbench.MdsbenchError):
        assert mdsbench.load_plan("plan.toml").cases()


@seeded
@given(st.text("ab01[],-/ \0#@", max_size=16))
def test_any_host_list(text):
    with suppress(mdsbench.MdsbenchError):
        assert not any(host.startswith("-") for host in expand_hosts(text))


@seeded
@given(st.data())
def test_any_damage_to_a_result(data):
    parent = document = json.loads(FORMAT_1.read_text())
    while True:
        key = data.draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
        if not (
            isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 9))
        ):
            break
        parent = parent[key]
    parent[key] = data.draw(st.sampled_from([0, -1, "", "x", [], {}, None]))
    Path("result.json").write_text(json.dumps(document))
    with suppress(mdsbench.MdsbenchError):
        assert show.main(Namespace(result=Path("result.json"), format="markdown")) in (0, 1)
