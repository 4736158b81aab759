"""Feeds damaged input to every reader: `python -m tests.fuzz [TARGET ...] [--seconds N] [--seed N]`."""

import argparse
import resource
import signal
import sys
import tempfile
import time
import traceback
from itertools import count
from pathlib import Path
from random import Random

from tests.fuzz.targets import TARGETS
from tests.support.isolation import isolated_home

MEMORY = 2 * 2**30
SECONDS_A_CASE = 5  # Of processor time. The largest input is 1 MB, so this is a hang or quadratic work.


class TooSlow(BaseException):
    """Not an Exception, which the code under test would take for a bad record."""


def run(target, seed):
    """One case, which the seed alone decides. Returns what it raised."""
    with tempfile.TemporaryDirectory() as folder, isolated_home(Path(folder)) as home:
        try:
            signal.setitimer(signal.ITIMER_PROF, SECONDS_A_CASE)
            TARGETS[target](home, Random(seed))
        except (Exception, TooSlow) as error:
            return error
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def fuzz(target, seeds, seconds):
    """Prints the first failure at each place in the code, and returns how many places there were."""
    places, cases, end = set(), 0, time.process_time() + seconds
    for seed in seeds:
        if error := run(target, seed):
            frames = traceback.extract_tb(error.__traceback__)
            last = ([frame for frame in frames if "tests" not in Path(frame.filename).parts] or frames)[-1]
            if (place := (type(error), last.filename, last.lineno)) not in places:
                places.add(place)
                print(f"python -m tests.fuzz {target} --seed {seed} --cases 1")
                print(*traceback.format_list(frames[-5:]), f"{error!r:.400}\n", sep="", flush=True)
        cases += 1
        if time.process_time() > end:
            break
    print(f"{target}: {cases:,} cases, {len(places)} findings", flush=True)
    return len(places)


def interrupt(*_):
    raise TooSlow


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=60, help="of processor time, for all targets")
    parser.add_argument("--cases", type=int, help="for each target, at most")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    given = parser.parse_args()
    if sys.platform == "linux":  # macOS does not enforce it.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, interrupt)
    targets, findings = given.targets or TARGETS, 0
    for target in targets:
        seeds = range(given.seed, given.seed + given.cases) if given.cases else count(given.seed)
        findings += fuzz(target, seeds, given.seconds / len(targets))
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())
