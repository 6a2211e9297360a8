"""What stands in for a vehicle and its surroundings, in tests, benchmarks and rigs."""

import time


def wait_until(condition, timeout_s=120):
    """Return the condition's first true value. The timeout only ends a test that has failed."""
    give_up_s = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > give_up_s:
            raise TimeoutError("the condition never held")
        time.sleep(0.02)
    return value
