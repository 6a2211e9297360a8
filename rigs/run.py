"""Run the logger on emulated hardware. Needs Debian on x86-64; see docs/logger.md."""

import argparse
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from aarch64 import compare_demo
from debian import require_installed
from guest import Guest
from power import cut_power
from updates import cut_updates

RIGS = ("faults", "power", "updates", "aarch64")
PACKAGES = ("e2fsprogs", "qemu-system-x86")  # the rest is unpacked under --work


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=RIGS, help="may be repeated")
    parser.add_argument("--cuts", type=int, default=20, help="while driving; default 20")
    parser.add_argument("--work", type=Path, default=Path(__file__).parents[1] / "build" / "rigs")
    args = parser.parse_args()
    work = args.work.resolve()
    require_installed(PACKAGES)
    guest = cache(lambda: Guest(work / "guest"))
    rigs = {
        "faults": lambda: survive_faults(guest()),
        "power": lambda: cut_power(guest(), args.cuts),
        "updates": lambda: cut_updates(guest()),
        "aarch64": lambda: compare_demo(work / "aarch64"),
    }
    failures = 0
    for name in args.only or RIGS:
        for has_passed, finding in rigs[name]():
            print(f"{'ok  ' if has_passed else 'FAIL'} {name}: {finding}", flush=True)
            failures += not has_passed
    return bool(failures)


def survive_faults(guest: Guest) -> Iterator[tuple[bool, str]]:
    with guest.start(guest.new_disk("faults"), "faults") as reports:
        for report in reports:
            if "done" in report:
                return
            yield report["passed"], report["finding"]
    yield False, f"the guest stopped early; see {guest.console}"


if __name__ == "__main__":
    sys.exit(main())
