"""Half an hour of alerts, questions, snapshots, assertions, plugin swaps, dying devices and a failing model."""

import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median

from rig import LINESMAN, Figure, Routers, Service, folder, linesman
from scripted import Json, call, model

MINUTES = float(os.environ.get("SOAK_MINUTES", "30"))
ROUTERS, SECONDS_A_ROUND = 40, 3
SETTINGS = """[limits]
command_timeout = "2s"
keep_open = "2s"
[budgets.case]
steps = 4
time = "30s"
[sources.snapshots]
every = "2m"
[assertions]
every = "1m"
"""
ASSERTIONS = """[[assert]]
name = "routes-are-ospf"
every = { table = "routes", holds = "protocol=ospf" }

[[assert]]
name = "no-telnet"
config = { lacks = "telnet" }
"""


def plan(_: Json) -> Json | None:
    """One call in five fails."""
    check = call("run_command", device=f"r{random.randrange(ROUTERS)}", command="show ip route 30", reason="a soak")
    give_up = call("conclude", verdict="unresolved", missing=["a planner that can think"])
    return random.choice([None, check, check, check, give_up])


def make_plugin(site: Path) -> str:
    """Installs two versions of a platform, and gives the section that trusts them."""

    def author(*arguments: str) -> str:
        return subprocess.run(
            [LINESMAN, "plugin", *arguments], cwd=site, check=True, text=True, capture_output=True
        ).stdout

    key = next(word for word in author("keygen", "author.key").split() if word.startswith("ed25519:"))
    author("new", "soak_os", "--extends", "cisco_ios")
    profile = site / "soak_os/profile.toml"
    for version in "0.1.0", "0.2.0":
        profile.write_text(profile.read_text().replace('"0.1.0"', f'"{version}"'))
        author("pack", "soak_os")
        author("sign", f"soak_os-{version}.wasm", "--key", "author.key")
    return f'[[plugins.publishers]]\nname = "soak"\nkey = "{key}"\n'


def work(site: Path, service: Service, routers: Routers) -> Iterator[tuple[float, float, float]]:
    """Gives the service's memory, descriptors and tasks after each round."""
    end = time.monotonic() + MINUTES * 60
    for number in count():
        device = f"r{random.randrange(ROUTERS)}"
        service.ask("/api/v1/alerts", [{"name": f"Trouble {number}.{it}", "device": device} for it in range(5)])
        if number % 2 == 0:
            service.ask("/api/v1/cases", {"question": f"Is {device} well?"})
        if number % 10 == 0:
            linesman(site, "plugin", "install", site / f"soak_os-0.{number // 10 % 2 + 1}.0.wasm", "--yes")
            routers.seen()
        time.sleep(SECONDS_A_ROUND)
        yield service.megabytes(), service.descriptors(), service.metric("tasks")
        if time.monotonic() > end:
            return


def soak() -> Iterator[Figure]:
    routers = Routers(ROUTERS)
    try:
        with folder() as site, model(plan, context_tokens=32_768) as section:
            routers.make_site(site, SETTINGS + section)
            with (site / "site.toml").open("a") as settings:
                settings.write(make_plugin(site))
            linesman(site, "plugin", "install", site / "soak_os-0.2.0.wasm", "--yes")
            inventory = site / "inventory.csv"
            inventory.write_text(inventory.read_text().replace("cisco_ios", "soak_os", ROUTERS // 2))
            (site / "assertions.toml").write_text(ASSERTIONS)
            routers.misbehave()
            with Service(site) as service:
                samples = list(work(site, service, routers))
                cases, records = service.metric("cases_ended"), service.metric("evidence_records")
                asserted_ago = time.time() - service.metric("assertions_checked_seconds")
            linesman(site, "evidence", "verify")
            # Only snapshots give the routers a past. It exits 1, since their replies parse only in part.
            past = [str(LINESMAN), "--site", str(site), "collect", "routes", "r*", "--at", "1s", "--json"]
            rows = subprocess.run(past, check=False, capture_output=True).stdout.splitlines()
            stored = {json.loads(row)["device"] for row in rows}
    finally:
        routers.stop()
    third = len(samples) // 3
    for place, name in enumerate(["memory, MB", "descriptors", "tasks"]):
        first, middle, last = (median(it[place] for it in samples[at : at + third]) for at in (0, third, 2 * third))
        ours = f"{first:.0f}, {middle:.0f}, {last:.0f}"
        yield Figure(f"Soak: {name}, by thirds of {MINUTES:g} minutes", "flat", ours, "", last <= middle * 1.1 + 2)
    yield Figure("Soak: the log", "it verifies", f"{records:,.0f} records of {cases:,.0f} cases", "", cases > 0)
    ours = f"assertions last ran {asserted_ago:.0f} s before the end; {len(stored)} devices in snapshots"
    yield Figure("Soak: the schedules", "they keep up", ours, "", asserted_ago < 300 and bool(stored))
