"""Runs the benchmarks that are named, or all but the soak, and prints the table of docs/reference/performance.md."""

import resource
import sys
from collections.abc import Callable, Iterator

import diagnosis
import flows
import service
import soak
import speed
import state
import storage
import tables
import tokens
from rig import Figure

BENCHMARKS: dict[str, Callable[[], Iterator[Figure]]] = {
    "cpu": speed.client_cpu,
    "warm": speed.warm_command,
    "fleet": speed.fleet,
    "large": speed.large_replies,
    "start": speed.start,
    "inventory": speed.large_inventory,
    "diagnosis": diagnosis.five_hops,
    "idle": service.idle,
    "syslog": service.syslog,
    "flows": flows.collect,
    "log": storage.long_log,
    "state": state.snapshots,
    "tables": tables.tables,
    "tokens": tokens.model_input,
    "soak": soak.soak,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print("| Work | Goal | Linesman | Beside it | Met |\n|---|---|---|---|---|")
    for name in names or [name for name in BENCHMARKS if name != "soak"]:
        for it in BENCHMARKS[name]():
            print(f"| {it.work} | {it.goal} | {it.ours} | {it.others} | {'yes' if it.met else '**no**'} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
