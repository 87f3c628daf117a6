"""What keeps Ray from contacting any address outside its cluster. Set it before importing Ray.

On its defaults Ray aims a socket at 8.8.8.8 to learn its own address, asks three clouds' metadata
services where it is, and posts a usage report. No one switch stops all of that.
"""

import os
import secrets
import site
from pathlib import Path
from typing import Any

NODE_OPTIONS: dict[str, Any] = {"resources": {"TPU": 0}, "include_dashboard": False}
"""For each node that we start. Looking for a TPU asks a metadata service too."""


def quieten_driver() -> None:
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on Linux too, this is what stops the probe
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="disabled",  # or one last report says that reports are off
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    )


def quieten_private_cluster(folder: Path) -> dict[str, str]:
    """Also gives it a token and a home of its own. Returns the variables for its workers."""
    for name in [variable for variable in os.environ if variable.startswith("RAY_")]:
        del os.environ[name]
    quieten_driver()
    home = "USERPROFILE" if os.name == "nt" else "HOME"
    for_workers = {home: str(Path.home())}
    # Ray takes this file to mean that it knows its cloud. It must never be in the user's home.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    (token := folder / "token").write_text(secrets.token_hex(32))
    os.environ.update(
        {home: str(folder)},
        PYTHONUSERBASE=site.getuserbase(),
        RAY_TMPDIR=str(folder),
        RAY_worker_niceness="0",  # or any other busy program would starve the workers
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN_PATH=str(token),
    )
    return for_workers
