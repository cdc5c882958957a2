"""A diagnosis across five routers that are 50 ms away, under the default limits."""

import json
from collections.abc import Iterator
from pathlib import Path

from rig import LIMITS, LINESMAN, Figure, Routers, folder, linesman, measure

ROUTERS, ROUND_TRIP_MS = 5000, 50
# Cousins in the tree, with the three routers between them. The last drops the flow.
PATH = [3211, 401, 50, 408, 3268]


def host_on(router: int) -> str:
    return f"10.{router * 4 // 256}.{router * 4 % 256}.9"


def diagnose(site: Path) -> tuple[float, str]:
    question = f"{host_on(PATH[0])} cannot reach {host_on(PATH[-1])} on port 8443"
    cost = measure([LINESMAN, "--site", site, "investigate", "--json", question])
    report = json.loads(b"".join(cost.lines))
    if [(cause["device"], cause["kind"]) for cause in report["causes"]] != [(f"r{PATH[-1]}", "filter-port")]:
        raise RuntimeError(f"the diagnosis is wrong: {report['causes']}, {report['gaps']}")
    usage = report["usage"]
    return cost.seconds, f"{cost.seconds:.1f} s; {usage['commands']} commands on {usage['devices']} devices"


def discover(site: Path) -> None:
    """On the same routers with no delay and no limits, since only the map matters here."""
    routers, settings = Routers(ROUTERS, program="routed-tree"), site / "site.toml"
    defaults = settings.read_text()
    try:
        routers.list_in(site, "linux")
        settings.write_text(defaults + LIMITS.format(sessions=64))
        linesman(site, "discover")
    finally:
        settings.write_text(defaults)
        routers.stop()


def five_hops() -> Iterator[Figure]:
    routers = Routers(ROUTERS, ROUND_TRIP_MS, program="routed-tree")
    try:
        with folder() as site:
            routers.make_site(site, "", platform="linux")
            # Compiles the plugins and proves the password, as a site in use has done.
            linesman(site, "collect", "interfaces", "r0")
            inventory = site / "inventory.csv"
            whole = inventory.read_text().splitlines(keepends=True)

            inventory.write_text(whole[0] + "".join(whole[1 + router] for router in PATH))
            small, ours = diagnose(site)
            yield Figure("A diagnosis across 5 hops, in an inventory of those 5", "10 s", ours, "", small <= 10)

            inventory.write_text("".join(whole))
            seconds, ours = diagnose(site)
            yield Figure("The same in an inventory of 5,000, with no map", "twice that", ours, "", seconds <= 2 * small)

            discover(site)
            routers.list_in(site, "linux")
            seconds, ours = diagnose(site)
            yield Figure("The same after `discover`", "twice that", ours, "", seconds <= 2 * small)
    finally:
        routers.stop()
