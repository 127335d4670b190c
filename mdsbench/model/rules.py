"""The options that say how a run is judged. `compare` and the pytest gate both take them."""

from mdsbench.model.options import Option, moment, percentage

RULES = {
    each.name: each
    for each in [
        Option(
            "threshold",
            0.05,
            percentage,
            "PERCENT",
            "the smallest slowdown that is a regression (default: 5%)",
        ),
        Option(
            "drift",
            0.0,
            percentage,
            "PERCENT",
            "how much two runs of an unchanged site differ beyond what their rounds show, as a "
            "standard deviation (default: what the history and the machine's speed show)",
        ),
        Option(
            "since", None, moment, "DATE", "leave out the nights before this date or time, in UTC"
        ),
    ]
}
