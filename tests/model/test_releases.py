import pytest

from mdsbench.model.releases import release_in

pytestmark = pytest.mark.no_server


@pytest.mark.parametrize(
    ("tag", "release"),
    [
        ("stable_release-7-96-17", "7.96.17"),
        ("unknown_release-0-0-0", None),
        ("unknown_release-0-0-0 alpha_release-7-145-6", "7.145.6"),
    ],
)
def test_a_build_with_no_tag_is_of_no_release(tag, release):
    assert release_in(tag) == release
