"""The parent of forked processes imports this."""

import gc

import pytest  # noqa: F401  (a child imports the main module of the process that asked for it)

import worker.cli
import worker.process.service  # noqa: F401
from worker.warm_up import warm_up

warm_up(print)
gc.freeze()
