"""Every Python that has this folder on its path runs this as it starts."""

from tests.writes import stand_in

stand_in.install()
