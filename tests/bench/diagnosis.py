"""A diagnosis across five routers that are 50 ms away, under the default limits, with no map of the network."""

import json
from collections.abc import Iterator

from rig import LINESMAN, Figure, Routers, folder, linesman, measure

ROUND_TRIP_MS = 50


def subnet(router: int) -> str:
    return f"10.{router * 4 // 256}.{router * 4 % 256}"


def diagnose(count: int, source: int, destination: int) -> tuple[float, str]:
    """The two routers are cousins in the tree. The last of the five drops the flow."""
    routers = Routers(count, ROUND_TRIP_MS, program="routed-tree")
    try:
        with folder() as site:
            routers.make_site(site, "", platform="linux")
            # Compiles the plugins and proves the password, as a site in use has done.
            linesman(site, "collect", "interfaces", f"r{count - 1}")
            question = f"{subnet(source)}.9 cannot reach {subnet(destination)}.9 on port 8443"
            cost = measure([LINESMAN, "--site", site, "investigate", "--json", question])
    finally:
        routers.stop()
    report = json.loads(b"".join(cost.lines))
    if [(cause["device"], cause["kind"]) for cause in report["causes"]] != [(f"r{destination}", "filter-port")]:
        raise RuntimeError(f"the diagnosis is wrong: {report['causes']}, {report['gaps']}")
    usage = report["usage"]
    return cost.seconds, f"{cost.seconds:.1f} s; {usage['commands']} commands on {usage['devices']} devices"


def five_hops() -> Iterator[Figure]:
    small, ours = diagnose(20, 9, 17)
    yield Figure("A diagnosis across 5 hops, in an inventory of 20", "10 s", ours, "", small <= 10)
    large, ours = diagnose(5000, 3211, 3268)
    yield Figure("The same in an inventory of 5,000", "twice that", ours, "", large <= 2 * small)
