"""How MDSplus names its releases. Client processes import this, so it needs nothing else."""

import re

UNKNOWN = "unknown"
"""The version of an end that was asked and named no release, as a site's own build may not."""


def release_in(text: str) -> str | None:
    """The release in a tag, such as 7.96.17 in stable_release-7-96-17.

    A new build with no tag calls itself 0.0.0, which must not pass for the oldest release of all.
    """
    releases = map(".".join, re.findall(r"(\d+)[-.](\d+)[-.](\d+)", text))
    return next((each for each in releases if each != "0.0.0"), None)
