"""Snapshots of 500 routers with 2,000 routes each: asking them, asserting on them, and the room that they take."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from rig import LIMITS, LINESMAN, Figure, Routers, folder, linesman, measure

ROUTERS = 500
FLOWS = 1000


def room(site: Path) -> int:
    """A backup holds the store and its keys, without the free pages of the database's file."""
    backup = site / "backup.tar"
    linesman(site, "backup", "--out", backup)
    size = backup.stat().st_size
    backup.unlink()
    return size


def flows() -> str:
    draw, text = random.Random(1), ""
    for number in range(FLOWS):
        source, destination = (f"10.{it // 256}.{it % 256}.9" for it in draw.sample(range(4 * ROUTERS), 2))
        text += f'[[assert]]\nname = "{number}"\nreaches = {{ from = "{source}", to = "{destination}", port = 443 }}\n'
    return text


def snapshots() -> Iterator[Figure]:
    routers = Routers(ROUTERS, program="routed-tree")
    try:
        with folder() as site:
            routers.make_site(site, LIMITS.format(sessions=32), platform="linux")
            linesman(site, "run", "r0", "uname -a")
            sizes = [room(site)]
            for name in ("first", "second"):
                linesman(site, "baseline", "take", name)
                sizes.append(room(site))
            linesman(site, "baseline", "diff", "first", "second")
            ask: list[str | Path] = [LINESMAN, "--site", site]
            query = measure(
                [*ask, "collect", "routes", "*", "--at", "first", "--where", "prefix=10.3.7.0/24", "--json"]
            )
            (site / "assertions.toml").write_text(flows())
            asserted = measure([*ask, "assert", "--at", "first", "--json"])
    finally:
        routers.stop()
    if len(query.lines) != ROUTERS or [json.loads(line)["result"] for line in asserted.lines] != ["pass"] * FLOWS:
        raise RuntimeError("the snapshots did not give every route and pass every flow")
    first, second = sizes[1] - sizes[0], sizes[2] - sizes[1]
    yield Figure("One prefix among a million stored routes", "1 s", f"{query.seconds:.2f} s", "", query.seconds < 1)
    yield Figure("1,000 flow assertions on a snapshot", "5 s", f"{asserted.seconds:.1f} s", "", asserted.seconds < 5)
    share = f"{second / 1e6:.1f} MB after {first / 1e6:.0f} MB"
    yield Figure("A second snapshot in which only counters moved", "a tenth", share, "", second < first / 10)
