"""The image's entry point, on a stand-in for the image's folders."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.deploy.files import DEPLOY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the GNU tools that the image has")


@pytest.fixture
def start(tmp_path):
    """Runs a shell command in a build of the image. All builds share one volume."""
    (tmp_path / "volume").mkdir()

    def run(build, command, **variables):
        home = tmp_path / build
        for folder in ("bin", f"kernels/{build}"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / "build-id").write_text(f"{build}\n")
        (home / "kernels" / build / "kernel").write_text(build)
        script = shutil.copy(DEPLOY / "with-kernels", home / "bin")
        env = {"PATH": os.defpath, "KERNEL_CACHE": str(tmp_path / "volume"), **variables}
        return subprocess.run(["sh", script, "sh", "-c", command], env=env, capture_output=True, text=True)

    return run


def test_the_first_start_finds_the_images_kernels(start):
    assert start("one", 'cat "$NUMBA_CACHE_DIR/kernel"').stdout == "one"


def test_a_later_start_keeps_what_was_compiled_but_another_build_does_not(start):
    start("one", 'printf compiled > "$NUMBA_CACHE_DIR/kernel"')
    assert start("one", 'cat "$NUMBA_CACHE_DIR/kernel"').stdout == "compiled"
    assert start("two", 'cat "$NUMBA_CACHE_DIR/kernel"').stdout == "two"


def test_a_named_processor_replaces_the_hosts_name_and_features(start):
    show = 'echo "${NUMBA_CPU_NAME-host},${NUMBA_CPU_FEATURES-host}"'
    assert start("one", show, KERNEL_CPU="").stdout == "host,host\n"
    assert start("one", show, KERNEL_CPU="x86-64-v3").stdout == "x86-64-v3,\n"


def test_a_missing_volume_is_named(start, tmp_path):
    done = start("one", "true", KERNEL_CACHE=str(tmp_path / "missing"))
    assert done.returncode == 2
    assert "missing. Mount a writable volume there." in done.stderr
