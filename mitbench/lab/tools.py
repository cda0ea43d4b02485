"""What the lab needs on this machine: programs, and a folder for its images."""

import os
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from mitbench.errors import TargetError

SBIN_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"

# A program or file, and the Debian or Ubuntu package that has it.
RUN_TOOLS = {"setpriv": "util-linux"}
BUILD_TOOLS = {
    **RUN_TOOLS,
    "mmdebstrap": "mmdebstrap",
    "mke2fs": "e2fsprogs",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
    **({} if os.geteuid() == 0 else {"fakeroot": "fakeroot", "newuidmap": "uidmap"}),
}


def require(tools: dict[str, str]) -> None:
    packages = [
        package
        for tool, package in tools.items()
        if not (Path(tool).exists() if "/" in tool else shutil.which(tool, path=SBIN_PATH))
    ]
    if packages:
        raise TargetError(
            f"the lab needs more on this machine: sudo apt-get install {' '.join(packages)}"
        )


def cache_folder() -> Path:
    return user_cache_path("mitbench") / "lab"
