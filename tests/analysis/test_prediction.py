"""`advise --from`: a case on another link."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

import pytest

from mdsbench import load_result, summarize
from mdsbench.analysis.questions.prediction import fits_of
from mdsbench.model.link import PAYLOAD_SHARE, Link
from mdsbench.model.path import SitePath
from mdsbench.runner.saving import save_result
from tests.analysis.sites import at_a_site
from tests.support import cli, words

REFERENCE = Path(__file__).parents[2] / "results" / "reference"
FAST_ETHERNET = SitePath(0.0002, 100e6 / 8 * PAYLOAD_SHARE)
RATES, DELAYS = [1e10, 1e9, 3e8, 1e8, 1e7, 1e6], [0, 0.001, 0.005, 0.02, 0.08, 0.3]


def predicted(result, link):
    [fit] = fits_of(summarize(result)).values()
    return fit.at(Link.parse(link))


@pytest.fixture(scope="module", params=["study", "buffers", "access", "concurrency", "connections"])
def reference_fits(request):
    return fits_of(summarize(load_result(REFERENCE / f"{request.param}.json")))


def test_every_reference_case_is_reproduced_on_its_own_link(reference_fits):
    for row, fit in reference_fits.items():
        again = fit.at(Link.parse(row.case.link))
        assert [again.value, again.low, again.high] == pytest.approx(
            [row.figures.mb_s_per_client] * 3
        )


def test_no_reference_case_gains_from_a_worse_link(reference_fits):
    worsening = [[Link(rate, delay) for rate in RATES] for delay in DELAYS]
    worsening += [[Link(rate, delay) for delay in DELAYS] for rate in RATES]
    for fit, links in itertools.product(reference_fits.values(), worsening):
        for model in fit.models:
            rates = [model.mb_s_per_client(link) for link in links]
            assert all(b <= a * (1 + 1e-9) for a, b in itertools.pairwise(rates))


def test_a_site_is_predicted_from_its_path_and_not_its_card():
    result = at_a_site(FAST_ETHERNET, read_ms=87)
    assert predicted(result, "100mbit").value == pytest.approx(11.5, rel=0.01)
    assert predicted(result, "50mbit@20ms").value == pytest.approx(1000 / (87 + 84 + 20), rel=0.01)


@pytest.mark.parametrize("is_from_before_paths", [False, True])
def test_an_unknown_capacity_gives_a_range(is_from_before_paths):
    result = at_a_site(replace(FAST_ETHERNET, bytes_per_s=5e6, is_lower_bound=True), read_ms=87)
    if is_from_before_paths:
        result.paths = {}
    found = predicted(result, "100mbit")
    assert found.value is None
    assert found.low < 11.5 < found.high


def test_a_server_that_answers_one_at_a_time_is_not_predicted_away():
    result = at_a_site(FAST_ETHERNET, read_ms=64, read_bytes=800, clients=2)
    assert predicted(result, "100mbit").value == pytest.approx(0.0125, rel=0.01)
    far = predicted(result, "100mbit@40ms")
    assert far.value is None
    assert (far.low, far.high) == pytest.approx((0.8 / 104, 0.0125), rel=0.01)


def test_a_range_is_shown_as_one():
    save_result(at_a_site(FAST_ETHERNET, read_ms=64, read_bytes=800, clients=2), Path("slow"))
    asked = ("advise", "--from=slow", "--link=100mbit@40ms")
    assert "to 0.0125" in words(cli(*asked).stdout)
    [listed] = json.loads(cli(*asked, "--format=json").stdout)["predictions"]
    assert listed["predicted_mb_s_per_client"] is None
    assert listed["predicted_low"] < listed["predicted_high"]


def test_a_connection_for_each_read_pays_for_its_handshake_and_slow_start():
    kept, fresh = (at_a_site(FAST_ETHERNET, read_ms=87, habit=h) for h in ("reuse", "reconnect"))
    kept_ms, fresh_ms = (1000 / predicted(each, "1gbit@50ms").value for each in (kept, fresh))
    assert fresh_ms - kept_ms == pytest.approx(7 * 50, rel=0.05)  # 1 MB takes six doublings.


def test_a_case_that_this_machine_would_still_limit_gets_no_winner():
    said = words(cli("advise", "--from", REFERENCE / "study.json", "--link", "1gbit,20mbit").stdout)
    assert "math 1gbit no verdict" in said
    assert "math 20mbit distributed" in said
