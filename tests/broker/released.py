"""The worker of the last release, from the repository's history."""

import subprocess
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

from tests.broker.forking import started
from tests.broker.local import CACHE

COMMIT = "b314ec1"

_FOLDER = CACHE / f"released-{COMMIT}"
# Barely optimised kernels compile sooner, and must stay out of any other cache.
_QUICK_TO_COMPILE = {"NUMBA_OPT": "1", "NUMBA_CACHE_DIR": str(_FOLDER), "NUMBA_CACHE_LOCATOR_CLASSES": ""}


def fetch():
    """False if the checkout lacks that history."""
    if not _FOLDER.exists():
        command = ["git", "archive", COMMIT, "miner", "schemas", "worker"]
        archive = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[2])
        if archive.returncode:
            return False
        CACHE.mkdir(parents=True, exist_ok=True)
        unpacked = Path(tempfile.mkdtemp(dir=CACHE))
        with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
            files.extractall(unpacked, filter="data")
        unpacked.rename(_FOLDER)
    return True


def launch(command, stdout, stderr, env=None):
    """The working folder comes first on the module path."""
    return started(command, stdout, stderr, _QUICK_TO_COMPILE | (env or {}), _FOLDER)
