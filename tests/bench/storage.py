"""The evidence log as it grows."""

import json
import os
import random
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

from rig import LINESMAN, Figure, folder, linesman, measure

SHORT, LONG = 10_000, 1_000_000


def page_read_seconds(path: Path) -> float:
    """From the system's cache. A look-up needs a page of each of three tables."""
    with path.open("rb", buffering=0) as file:
        places = random.Random(1).choices(range(0, path.stat().st_size, 4096), k=1000)
        return median(timeit(partial(os.pread, file.fileno(), 4096, place), number=1) for place in places)


def figures_at(site: Path, records: int) -> dict[str, float]:
    def long_log(*arguments: str) -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([LINESMAN.with_name("long-log"), site, *arguments])))

    figures = long_log("grow", str(records))
    # No run closes the store, so each of these follows a crash.
    openings = [long_log("open") for _ in range(25)]
    figures |= {name: median(opening[name] for opening in openings) for name in openings[0]}
    figures["page"] = page_read_seconds(site / "state/store.redb")
    verified = measure([LINESMAN, "--site", site, "evidence", "verify"])
    return figures | {"verify_seconds": verified.seconds, "verify_megabytes": verified.megabytes}


def long_log() -> Iterator[Figure]:
    with folder() as site:
        linesman(site, "init", site)
        short, long = figures_at(site, SHORT), figures_at(site, LONG)
    names = {"append": "append", "lookup": "look-up", "first_lookup": "first look-up", "open": "opening after a crash"}
    floor = {"lookup": f"; reading one page {long['page'] * 1000:.2g} ms"}
    for name, work in names.items():
        yield Figure(
            f"A million records: {work}",
            "twice the cost at 10,000",
            f"{long[name] * 1000:.3g} ms",
            f"{short[name] * 1000:.3g} ms at 10,000{floor.get(name, '')}",
            long[name] <= 2 * short[name],
        )
    yield Figure(
        "A million records: verify",
        "bounded memory",
        f"{long['verify_megabytes']:.0f} MB, {long['verify_seconds']:.0f} s",
        f"{short['verify_megabytes']:.0f} MB at 10,000",
        long["verify_megabytes"] <= 2 * short["verify_megabytes"],
    )
