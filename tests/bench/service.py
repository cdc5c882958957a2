"""The service, at rest and under a storm of syslog."""

import json
import re
import socket
import time
from collections.abc import Iterator
from statistics import median

from rig import Figure, Routers, Service, Target, folder, linesman, simulated

PLATFORMS = [
    "cisco_ios",
    "cisco_nxos",
    "cisco_xr",
    "cisco_asa",
    "arista_eos",
    "juniper_junos",
    "nokia_sros",
    "nokia_srl",
    "huawei_vrp",
    "fortinet",
    "paloalto_panos",
    "mikrotik_routeros",
    "aruba_aoscx",
    "hp_procurve",
    "frr",
    "linux",
]
LINES, LINES_A_SECOND, BURST = 1_000_000, 20_000, 100


def give_each_platform_a_device(target: Target, routers: Routers) -> None:
    rows = (f"r{at},127.0.0.1,{routers.ports[at]},{platform}\n" for at, platform in enumerate(PLATFORMS))
    (target.site / "inventory.csv").write_text("name,host,port,platform\n" + "".join(rows))


def idle() -> Iterator[Figure]:
    with simulated(len(PLATFORMS)) as (target, routers):
        give_each_platform_a_device(target, routers)
        with Service(target.site) as service:
            # The gate of each platform has to judge it, so each is loaded. It is refused, and nothing is dialled.
            service.ask("/api/v1/commands", {"devices": ["r*"], "commands": ["reload"]})
            time.sleep(20)
            megabytes = service.megabytes()
    yield Figure("Idle service, sixteen platforms loaded", "50 MB", f"{megabytes:.0f} MB", "", megabytes <= 50)


def syslog() -> Iterator[Figure]:
    with folder() as site, socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.bind(("127.0.0.1", 0))
        with socket.socket(type=socket.SOCK_DGRAM) as free:
            free.bind(("127.0.0.1", 0))
            address = free.getsockname()
        linesman(site, "init", site)
        (site / "inventory.csv").write_text("name,host,platform\nr1,127.0.0.1,cisco_ios\n")
        (site / "site.toml").write_text(f'[sources.syslog]\nudp = "127.0.0.1:{address[1]}"\n')
        with Service(site):
            started = time.perf_counter()
            for number in range(LINES):
                if number % BURST == 0:
                    time.sleep(max(0, started + number / LINES_A_SECOND - time.perf_counter()))
                port, state = f"GigabitEthernet1/0/{number % 48}", ["up", "down"][number // 48 % 2]
                line = f"<187>{number}: %LINK-3-UPDOWN: Interface {port}, changed state to {state}"
                sender.sendto(line.encode(), address)
            rate = LINES / (time.perf_counter() - started)
            time.sleep(2)

            def search() -> tuple[float, int]:
                started = time.perf_counter()
                answer = linesman(
                    site, "source", "query", "logs", "UPDOWN", "--device", "r1", "--since", "1h", "--json"
                )
                counts = re.findall(r" count=(\d+)", json.loads(answer)["output"])
                return time.perf_counter() - started, sum(map(int, counts))

            searches = [search() for _ in range(5)]
    seconds, found = median(seconds for seconds, _ in searches), searches[0][1]
    ours = f"{found:,} of {LINES:,} kept, at {rate:,.0f} a second"
    yield Figure("Syslog over UDP", "20,000 lines a second", ours, "", found == LINES and rate > 0.99 * LINES_A_SECOND)
    yield Figure("A search that matches all those lines", "a second", f"{seconds:.2f} s", "", seconds < 1)
