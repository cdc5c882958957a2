"""Devices, sites and labs to measure on, and measuring a process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, Request, build_opener

from peers import Job

LINESMAN = Path(os.environ["LINESMAN_RELEASE"]) / "linesman"
PASSWORD = "secret"

# The peers have no limits, so ours are lifted. They are still counted.
LIMITS = """[limits]
sessions = {sessions}
logins_at_once = {sessions}
logins_per_second = 100000
commands_per_second = 100000
commands_per_second_per_device = 100000
connect_timeout = "5m"
login_timeout = "5m"
command_timeout = "5m"
max_reply_size = "64 MiB"
"""


@dataclass
class Figure:
    work: str
    goal: str
    ours: str
    others: str
    met: bool


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    lines: list[bytes]
    line_times: list[float]

    def require_whole(self, count: int, last_words: str) -> "Cost":
        """A client that was quick because it returned too little has no figure."""
        whole = sum(last_words in json.loads(line)["output"][-200:] for line in self.lines)
        if whole != count:
            raise RuntimeError(f"{whole} of {count} replies were whole; the first was {self.lines[0][:400]!r}")
        return self


def measure(command: Sequence[str | Path], **environment: str) -> Cost:
    """GNU time gives the peak memory: a child of this process would start from ours."""
    with tempfile.NamedTemporaryFile("r") as usage:
        started, lines, line_times = time.perf_counter(), [], []
        timed = ["/usr/bin/time", "-f", "%M", "-o", usage.name, *command]
        process = subprocess.Popen(timed, stdout=subprocess.PIPE, env=os.environ | environment)
        assert process.stdout
        for line in process.stdout:
            lines.append(line)
            line_times.append(time.perf_counter())
        _, status, spent = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise RuntimeError(f"{command[:5]} failed; it ended with {lines[-1:]!r:.600}")
        return Cost(seconds, spent.ru_utime + spent.ru_stime, int(usage.read()) * 1024 / 1e6, lines, line_times)


def linesman(site: Path, *arguments: str | Path) -> str:
    return subprocess.run([LINESMAN, "--site", site, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def folder() -> Iterator[Path]:
    """On the disk of the cache folder, since /tmp may be in memory, where a sync is free."""
    with tempfile.TemporaryDirectory(dir=os.environ["LINESMAN_SCRATCH"]) as name:
        yield Path(name)


@dataclass
class Target:
    """Some devices, as Linesman and as a peer are told of them."""

    site: Path
    selector: str
    job: Job

    def run(self, client: str, commands: list[str], **environment: str) -> Cost:
        if client == "linesman":
            return measure([LINESMAN, "--site", self.site, "run", "--json", self.selector, *commands], **environment)
        job = self.site / "job.json"
        job.write_text(json.dumps({**self.job, "commands": commands}))
        return measure([sys.executable, Path(__file__).with_name("peers.py"), client, job])


class Routers:
    """Simulated routers in a process of their own."""

    def __init__(self, count: int, round_trip_ms: int = 0, program: str = "simulated-routers") -> None:
        command = [str(part) for part in (LINESMAN.with_name(program), count, round_trip_ms)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.known_hosts = list(iter(self.process.stdout.readline, "\n"))
        self.ports = [int(line.split()[0].rpartition(":")[2]) for line in self.known_hosts]

    def seen(self) -> Any:
        """What they saw since they were last asked."""
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def misbehave(self) -> None:
        """From now on, one reply in fifty ends in a hang-up or never."""
        assert self.process.stdin
        print("misbehave", file=self.process.stdin, flush=True)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def list_in(self, site: Path, platform: str) -> None:
        rows = "".join(f"r{number},127.0.0.1,{port},{platform}\n" for number, port in enumerate(self.ports))
        (site / "inventory.csv").write_text("name,host,port,platform\n" + rows)
        (site / "state/known_hosts").write_text("".join(self.known_hosts))

    def make_site(self, site: Path, settings: str, platform: str = "cisco_ios") -> None:
        subprocess.run([LINESMAN, "init", site], check=True, capture_output=True)
        self.list_in(site, platform)
        (site / "password").touch(0o600)
        (site / "password").write_text(PASSWORD)
        login = '[credentials.default]\nusername = "noc"\npassword = { file = "password" }\n'
        (site / "site.toml").write_text(login + settings)


@contextmanager
def simulated(
    count: int, round_trip_ms: int = 0, sessions: int = 500, limits: str = LIMITS
) -> Iterator[tuple[Target, Routers]]:
    routers = Routers(count, round_trip_ms)
    try:
        with folder() as site:
            routers.make_site(site, limits.format(sessions=sessions))
            # Compiles the plugins and proves the password, as a site in use has done.
            linesman(site, "run", "r0", "show ip route 1")
            yield Target(site, "r*", Job(ports=routers.ports, commands=[], username="noc", password=PASSWORD)), routers
    finally:
        routers.stop()


@contextmanager
def live_router() -> Iterator[Target]:
    """One FRR router of a healthy lab, behind OpenSSH."""
    with folder() as site:
        subprocess.run([LINESMAN, "init", site], check=True, capture_output=True)
        (site / "site.toml").write_text(LIMITS.format(sessions=64))
        lab = subprocess.Popen([LINESMAN, "--site", site, "lab", "up", "wan-healthy"], stdout=subprocess.PIPE)
        try:
            if not (lab.stdout and any(line.startswith(b"ready") for line in lab.stdout)):
                raise RuntimeError("the lab did not start")
            devices = map(json.loads, linesman(site, "device", "list", "--json").splitlines())
            router = next(device for device in devices if device["platform"] == "frr")
            job = Job(ports=[router["port"]], commands=[], username="noc", key=str(site / "keys/lab-login"))
            yield Target(site, router["name"], job)
        finally:
            lab.terminate()
            lab.wait()


class Service:
    """`linesman serve` on a site."""

    def __init__(self, site: Path, program: Sequence[str | Path] = (LINESMAN,)) -> None:
        self.token = linesman(site, "token", "create", "benchmark", "--role", "admin").strip()
        with (site / "service.log").open("a") as log:
            command = [str(part) for part in (*program, "--site", site, "serve", "--listen", "127.0.0.1:0")]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        assert self.process.stdout
        self.url = self.process.stdout.readline().split()[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def ask(self, path: str, body: object = None) -> str:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = Request(self.url + path, None if body is None else json.dumps(body).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=60) as answer:
            return str(answer.read().decode())

    def metric(self, name: str) -> float:
        lines = self.ask("/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"linesman_{name}"))

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))
