"""Large tables, read from captures so that no device's speed counts: one long one, and those of a fleet."""

import json
from collections.abc import Iterator

from rig import LINESMAN, Cost, Figure, folder, measure


def routes(count: int) -> str:
    prefixes = (f"{20 + it // 65536}.{it // 256 % 256}.{it % 256}.0/24" for it in range(count))
    return "".join(f"B        {prefix} [20/0] via 192.0.2.1, 1d02h\n" for prefix in prefixes)


def macs(count: int) -> str:
    return "".join(f"  10    0200.0000.{it:04x}    DYNAMIC     Gi1/0/{1 + it % 48}\n" for it in range(count))


def collect(operation: str, command: str, output: str, devices: int) -> Cost:
    with folder() as scratch:
        reply = {"platform": "cisco_ios", "command": command, "output": output}
        saved, site = scratch / "saved.jsonl", scratch / "site"
        saved.write_text("".join(json.dumps({"device": f"r{it}", **reply}) + "\n" for it in range(devices)))
        measure([LINESMAN, "init", site, "--captures", saved])
        cost = measure([LINESMAN, "--site", site, "collect", operation, "*", "--json"])
    if len(cost.lines) != devices * output.count("\n"):
        raise RuntimeError(f"{operation} did not give every row")
    return cost


def tables() -> Iterator[Figure]:
    one = collect("routes", "show ip route", routes(100_000), 1)
    ours = f"{one.cpu_seconds:.1f} s, {one.megabytes:.0f} MB"
    yield Figure("100,000 routes as rows", "2 s of CPU, 150 MB", ours, "", one.cpu_seconds < 2 and one.megabytes < 150)
    few, many = (collect("mac", "show mac address-table", macs(2000), it).megabytes for it in (25, 100))
    ours = f"{few:.0f} MB, {many:.0f} MB"
    yield Figure("2,000 MACs on each of 25 switches, and of 100", "the same memory", ours, "", many < 1.2 * few)
