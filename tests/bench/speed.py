"""Linesman and its peers on the same devices."""

import os
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from rig import Cost, Figure, Target, live_router, simulated

PEERS = ["scrapli", "netmiko", "asyncssh"]
ROUTES_IN_2_KB = 28
ROUTES_IN_3_MB = 41_500


def routes(target: Target, client: str, count: int, commands: int = 1) -> Cost:
    cost = target.run(client, [f"show ip route {count}"] * commands)
    return cost.require_whole(commands * len(target.job["ports"]), f"Total number of routes: {count}")


def medians(clients: list[str], rounds: int, run: Callable[[str], float]) -> dict[str, float]:
    """The clients take turns, so that a change in the machine's load falls on all alike."""
    results = [[run(client) for client in clients] for _ in range(rounds)]
    return {client: median(row[place] for row in results) for place, client in enumerate(clients)}


def others(values: dict[str, float], unit: str, digits: int) -> str:
    return ", ".join(f"{name} {value:.{digits}f} {unit}" for name, value in values.items() if name != "linesman")


def client_cpu() -> Iterator[Figure]:
    with simulated(40) as (target, _):
        cpu = medians(["linesman", *PEERS], 3, lambda client: routes(target, client, ROUTES_IN_2_KB, 100).cpu_seconds)
    work, met = "Client CPU, 40 devices with 100 commands each", cpu["linesman"] <= cpu["scrapli"] / 4
    yield Figure(work, "a quarter of scrapli's", f"{cpu['linesman']:.2f} s", others(cpu, "s", 2), met)


def sync_ms(folder: Path) -> float:
    with open(folder / "synced", "wb", buffering=0) as file:
        file.write(bytes(4096))
        times = []
        for _ in range(200):
            started = time.perf_counter()
            os.pwrite(file.fileno(), os.urandom(4096), 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - started)
    return median(times) * 1000


def warm_command() -> Iterator[Figure]:
    with live_router() as target:

        def between_replies(client: str) -> float:
            cost = target.run(client, ["show ip route"] * 100).require_whole(100, "via")
            return median(later - earlier for earlier, later in pairwise(cost.line_times)) * 1000

        ms = medians(["linesman", *PEERS], 3, between_replies)
        beside = f"{others(ms, 'ms', 1)}; one disk sync {sync_ms(target.site):.2f} ms"
    work, met = "A warm command on FRR, durable evidence included", ms["linesman"] <= ms["netmiko"] / 10
    yield Figure(work, "a tenth of netmiko's", f"{ms['linesman']:.1f} ms", beside, met)


def fleet() -> Iterator[Figure]:
    def describe(cost: Cost, peak: int) -> str:
        return f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB, {peak} open at once"

    def visit(count: int, clients: list[str]) -> Iterator[tuple[Cost, int]]:
        with simulated(count, round_trip_ms=50) as (target, routers):
            for client in clients:
                routers.seen()
                yield routes(target, client, ROUTES_IN_2_KB, 10), routers.seen()["peak"]

    ours, scrapli, floor = visit(500, ["linesman", "scrapli", "asyncssh"])
    yield Figure(
        "Ten commands on each of 500 devices, 50 ms round trip",
        "faster than scrapli, in 100 MB",
        describe(*ours),
        f"scrapli {describe(*scrapli)}; asyncssh {describe(*floor)}",
        ours[0].seconds < scrapli[0].seconds and ours[0].megabytes <= 100,
    )
    with simulated(500, round_trip_ms=50, limits="") as (target, routers):
        routers.seen()
        usual = routes(target, "linesman", ROUTES_IN_2_KB, 10)
        described = describe(usual, routers.seen()["peak"])
        yield Figure("The same with the default limits", "what they allow", described, "", True)
    ((larger, peak),) = visit(5000, ["linesman"])
    met = larger.seconds <= 11 * ours[0].seconds and larger.megabytes <= 2 * ours[0].megabytes
    yield Figure(
        "The same on 5,000 devices, 500 at a time", "linear time, bounded memory", describe(larger, peak), "", met
    )


def large_replies() -> Iterator[Figure]:
    with simulated(1) as (target, _):

        def seconds_for(count: int) -> dict[str, float]:
            def second_reply(client: str) -> float:
                cost = target.run(client, ["show ip route 1", f"show ip route {count}"])
                first, second = cost.require_whole(2, "Total number of routes").line_times
                return second - first

            return medians(["linesman", *PEERS], 3, second_reply)

        small, large = seconds_for(ROUTES_IN_3_MB), seconds_for(10 * ROUTES_IN_3_MB)
    for work, seconds in [("A 3 MB reply", small), ("A 30 MB reply", large)]:
        met = seconds["linesman"] == min(seconds.values()) and large["linesman"] <= 12 * small["linesman"]
        yield Figure(work, "the fastest; linear", f"{seconds['linesman']:.2f} s", others(seconds, "s", 2), met)


def start() -> Iterator[Figure]:
    with simulated(1) as (target, routers):

        def until(moment: str, client: str) -> float:
            routers.seen()
            routes(target, client, 1)
            return float(routers.seen()[moment]) * 1000

        ms = medians(["linesman", *PEERS], 9, lambda client: until("first_byte", client))
        command = medians(["linesman", *PEERS], 9, lambda client: until("first_command", client))
        cache = target.site / "empty-cache"
        cold = target.run("linesman", ["show ip route 1"], LINESMAN_CACHE=str(cache))
        compiled = len(list(cache.rglob("*.compiled")))
    met = ms["linesman"] <= ms["scrapli"] / 5
    yield Figure(
        "Start to first byte sent", "a fifth of scrapli's", f"{ms['linesman']:.0f} ms", others(ms, "ms", 0), met
    )
    met = command["linesman"] <= command["scrapli"] / 5
    yield Figure("Start to first command", "the same", f"{command['linesman']:.0f} ms", others(command, "ms", 0), met)
    ours = f"{cold.seconds:.1f} s, {compiled} components compiled"
    yield Figure("One command with a cold cache", "only the profile engine and the classifier", ours, "", compiled == 2)


def large_inventory() -> Iterator[Figure]:
    with simulated(1) as (target, _):
        with (target.site / "inventory.csv").open("r+") as inventory:
            _, own = inventory.read().splitlines()
            others = (f"e{at},127.1.{at // 250}.{at % 250 + 1},1,cisco_ios,s{at // 20}\n" for at in range(20_000))
            inventory.seek(0)
            inventory.write(f"name,host,port,platform,site\n{own},\n{''.join(others)}")
        with (target.site / "site.toml").open("a") as settings:
            settings.writelines(f'[[groups]]\nname = "g{at}"\ndevices = ["site:s{at}"]\n' for at in range(1000))
        target.selector = "r0"
        seconds = median(routes(target, "linesman", 1).cpu_seconds for _ in range(5))
    work = "One command, with 20,000 devices and 1,000 groups"
    yield Figure(work, "0.3 s of CPU", f"{seconds:.2f} s", "", seconds <= 0.3)
