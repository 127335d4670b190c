"""Dask settings for a cluster that must leave its CPUs to what is being measured."""

import logging
from typing import Any

import dask

LOOPBACK_ONLY = "127.0.0.1:0"
"""For Dask's status pages. With no address at all, it opens port 8787 to everyone."""


def quiet_dask() -> Any:
    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return dask.config.set(
        {
            "distributed.scheduler.allowed-failures": 0,
            "distributed.scheduler.work-stealing": False,
            "distributed.scheduler.active-memory-manager.start": False,
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
            "distributed.worker.profile.enabled": False,
            "distributed.admin.tick.interval": "2s",
            "distributed.admin.system-monitor.interval": "10s",
            "distributed.admin.system-monitor.gil.enabled": False,
        }
    )
