"""The collector of flow records under a steady load."""

import json
import random
import re
import socket
import struct
import time
from collections.abc import Iterator

from rig import Figure, Service, folder, linesman

RECORDS_A_SECOND, SECONDS, RECORDS_A_PACKET, EXPORTERS = 50_000, 60, 25, 20
# Addresses, ports, protocol, interfaces, counts and times, by their numbers in IANA's list and their lengths.
FIELDS = [(8, 4), (12, 4), (7, 2), (11, 2), (4, 1), (10, 4), (14, 4), (1, 8), (2, 8), (150, 4), (151, 4)]


def data_set(draw: random.Random, now: int) -> bytes:
    """Every record is of another conversation, which is the worst case for storing and for summing."""
    records = b""
    for _ in range(RECORDS_A_PACKET):
        ends = (draw.getrandbits(32), draw.getrandbits(32), draw.randrange(1024, 65536), 443, 6)
        counts = (draw.randrange(1, 49), draw.randrange(1, 49), draw.randrange(40, 1_000_000), draw.randrange(1, 700))
        records += struct.pack("!IIHHBIIQQII", *ends, *counts, now - draw.randrange(60), now)
    return struct.pack("!HH", 256, 4 + len(records)) + records


def collect() -> Iterator[Figure]:
    now, draw = int(time.time()), random.Random(5)
    sets = [data_set(draw, now) for _ in range(20_011)]
    template = struct.pack("!HHHH", 2, 8 + 4 * len(FIELDS), 256, len(FIELDS))
    template += b"".join(struct.pack("!HH", *field) for field in FIELDS)
    senders = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(EXPORTERS)]
    for number, sender in enumerate(senders):
        sender.bind((f"127.0.1.{number + 1}", 0))
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
    records = RECORDS_A_SECOND * SECONDS
    with folder() as site:
        linesman(site, "init", site)
        rows = "".join(f"r{number},127.0.1.{number + 1},cisco_ios\n" for number in range(EXPORTERS))
        (site / "inventory.csv").write_text("name,host,platform\n" + rows)
        (site / "site.toml").write_text(f'[sources.flows]\nudp = "127.0.0.1:{address[1]}"\n')
        with Service(site) as service:
            started, sizes = time.perf_counter(), []
            for number in range(records // RECORDS_A_PACKET):
                turn, exporter = divmod(number, EXPORTERS)
                if exporter == 0:
                    time.sleep(max(0, started + number * RECORDS_A_PACKET / RECORDS_A_SECOND - time.perf_counter()))
                if number % 10_000 == 9_999:
                    sizes.append(service.megabytes())
                body = (template if turn == 0 else b"") + sets[number % len(sets)]
                header = struct.pack("!HHIII", 10, 16 + len(body), now, turn * RECORDS_A_PACKET, 0)
                senders[exporter].sendto(header + body, address)
            rate = records / (time.perf_counter() - started)
            time.sleep(2)
            stored = re.search(r"(\d+) flow records stored", linesman(site, "source", "check"))
            started = time.perf_counter()
            answer = json.loads(linesman(site, "source", "query", "flows", "top", "--device", "r0", "--json"))
            seconds = time.perf_counter() - started
        disk = sum(file.stat().st_size for file in (site / "state/flows").iterdir())
    kept = int(stored[1]) if stored else 0
    ours = f"{kept:,} of {records:,} kept, at {rate:,.0f} a second, in {disk / records:.0f} bytes each"
    yield Figure("IPFIX from 20 exporters", "50,000 records a second", ours, "", kept == records and rate > 49_500)
    memory = f"{sizes[0]:.0f} MB after 5 s, {max(sizes):.0f} MB at most"
    yield Figure("The service's memory meanwhile", "bounded", memory, "", max(sizes) < sizes[0] + 20)
    is_whole = f"records={records // EXPORTERS}" in answer["output"]
    yield Figure(
        "Top talkers among one exporter's 150,000", "a second", f"{seconds:.2f} s", "", is_whole and seconds < 1
    )
