import time


def wait_until(condition, what, timeout_s=60):
    """Returns the condition's first true value. It asks less and less often, to spare the CPU."""
    started = time.monotonic()
    while not (value := condition()):
        if (waited_s := time.monotonic() - started) > timeout_s:
            raise TimeoutError(f"Waited {timeout_s} s for {what}.")
        time.sleep(min(0.02 + waited_s / 10, 0.4))
    return value
