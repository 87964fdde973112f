"""The parent of forked processes imports this."""

import gc

import pytest  # noqa: F401  (a child imports the main module of the process that asked for it)

import worker.cli
import worker.process.service
from worker.warm_up import warm_up

warm_up(print)
worker.process.service.warm_up = lambda say: None  # the children inherit the kernels
gc.freeze()
