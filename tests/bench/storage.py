"""The evidence log as it grows."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from rig import LINESMAN, Figure, folder, linesman, measure

SHORT, LONG = 10_000, 1_000_000


def figures_at(site: Path, records: int) -> dict[str, float]:
    def long_log(*arguments: str) -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([LINESMAN.with_name("long-log"), site, *arguments])))

    figures = long_log("grow", str(records))
    # No run closes the store, so each of these follows a crash.
    figures["open"] = median(long_log("open")["open"] for _ in range(9))
    verified = measure([LINESMAN, "--site", site, "evidence", "verify"])
    return figures | {"verify_seconds": verified.seconds, "verify_megabytes": verified.megabytes}


def long_log() -> Iterator[Figure]:
    with folder() as site:
        linesman(site, "init", site)
        short, long = figures_at(site, SHORT), figures_at(site, LONG)
    for work, name in [("append", "append"), ("look-up", "lookup"), ("opening after a crash", "open")]:
        yield Figure(
            f"A million records: {work}",
            "twice the cost at 10,000",
            f"{long[name] * 1000:.3g} ms",
            f"{short[name] * 1000:.3g} ms at 10,000",
            long[name] <= 2 * short[name],
        )
    yield Figure(
        "A million records: verify",
        "bounded memory",
        f"{long['verify_megabytes']:.0f} MB, {long['verify_seconds']:.0f} s",
        f"{short['verify_megabytes']:.0f} MB at 10,000",
        long["verify_megabytes"] <= 2 * short["verify_megabytes"],
    )
