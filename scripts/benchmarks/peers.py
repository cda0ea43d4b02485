"""The tools that mitbench is measured beside."""

import shutil
import subprocess
import sys
from pathlib import Path

_ENVIRONMENT = Path(sys.prefix, "peers")


def from_pypi(name: str) -> Path:
    """In an environment of their own, so that no package of mitbench's slows them."""
    program = _ENVIRONMENT / "bin" / name
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        subprocess.run([_ENVIRONMENT / "bin/pip", "install", "--quiet", name], check=True)
    return program


def from_debian(program: str, package: str) -> str:
    return shutil.which(program) or sys.exit(f"This row needs: sudo apt-get install {package}")
