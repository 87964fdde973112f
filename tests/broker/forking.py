"""Runs `python -m MODULE` as a process that is forked from a warmed parent, which saves its start-up.

The parent has imported the project and loaded its kernels. To test a start itself, use `started`.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tests.waiting import wait_until

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.broker.warmed"])
# Starting a process polls the others, and two threads that poll one process misread its exit code.
_POLLING = threading.Lock()


class Forked:
    """As much of `subprocess.Popen` as the tests need. The three streams are paths."""

    def __init__(self, command, stdout, stderr, stdin=os.devnull, env=None):
        streams = [str(path) for path in (stdin, stdout, stderr)]
        for path in streams[1:]:
            Path(path).touch()
        arguments = list(map(str, command)), streams, {**os.environ, **(env or {})}
        self._process = _CONTEXT.Process(target=_run, args=arguments, daemon=True)
        with _POLLING:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _POLLING:
            return self._process.exitcode

    def wait(self, timeout=120):
        wait_until(lambda: self.poll() is not None, "the process to end", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def started(command, stdout, stderr, env=None, folder=Path(__file__).parents[2]):
    """Takes the place of `Forked`, with a Python of its own."""
    with stdout.open("a") as out, stderr.open("a") as errors:
        command, env = [sys.executable, "-m", *command], os.environ | (env or {})
        return subprocess.Popen(command, stdout=out, stderr=errors, cwd=folder, env=env)


def run_forked(*command, input="", env=None):
    """Like `subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)`."""
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        stdin.write_text(input)
        process = Forked(command, stdout, stderr, stdin, env)
        try:
            return subprocess.CompletedProcess(
                command, process.wait(), stdout.read_text(), stderr.read_text()
            )
        finally:
            process.kill()


def _run(command, streams, env):
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    runpy.run_module(command[0], run_name="__main__")
