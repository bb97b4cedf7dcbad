import time


def wait_until(condition, timeout=60):
    """Return the condition's first true value."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause := min(pause * 1.05, 0.05))
    return value
