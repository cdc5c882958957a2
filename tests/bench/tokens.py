"""What a model reads in one incident, if it makes the checks that the playbooks make."""

import json
from collections.abc import Iterator
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path
from statistics import median

from huggingface_hub import hf_hub_download
from rig import Figure, folder, linesman
from scripted import Json, call, model
from tokenizers import Tokenizer

# It gives each digit a token of its own, so it counts network output dearly.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
EVERY_NTH_SCENARIO = 4
BUDGET = "[budgets.case]\nsteps = 500\ntokens = 100000000\n"
GIVE_UP = call("conclude", verdict="unresolved", missing=["a planner that can think"])


def checks_of(site: Path, scenario: str, *options: str) -> list[Json]:
    with folder() as kept:
        linesman(site, "eval", "--json", "--scenario", scenario, "--keep", kept, *options)
        trace = map(json.loads, linesman(kept / f"{scenario}-1", "case", "trace", "case-1", "--json").splitlines())
        return [entry for entry in trace if entry["event"] == "check" and not entry["reused"]]


def play(site: Path, scenario: str, script: list[Json], *, plain: bool = False) -> tuple[list[str], list[Json]]:
    """The prompts that the script was sent, and the checks that it caused."""
    prompts: list[str] = []

    def answer(request: Json) -> Json:
        messages = (
            f"{it['role']}\n{it.get('content') or json.dumps(it.get('tool_calls'))}" for it in request["messages"]
        )
        prompts.append("\n".join([json.dumps(request.get("tools")), *messages]))
        return script[min(len(prompts), len(script)) - 1]

    with model(answer, context_tokens=1_000_000 if plain else 32_768) as section:
        (site / "site.toml").write_text(section + BUDGET)
        if plain:
            linesman(site, "eval", "--json", "--baseline", "--scenario", scenario)
        return prompts, [] if plain else checks_of(site, scenario)


def sweep_for(checks: list[Json]) -> Json:
    pings = (check for check in checks if check["operation"]["name"] == "ping")
    if ping := next(pings, None):
        return call(
            "sweep", name="path", source=ping["device"], destination=ping["operation"]["arguments"]["destination"]
        )
    return call("sweep", name="routing")


def collects_for(wanted: list[Json], made: list[Json]) -> list[Json]:
    """One call for each operation that the sweep left out, on all the devices that the playbooks asked."""
    done = {(check["device"], check["command"]) for check in made}
    devices: dict[str, dict[str, None]] = {}
    for check in wanted:
        if (check["device"], check["command"]) not in done:
            devices.setdefault(json.dumps(check["operation"]), {})[check["device"]] = None
    operations = ((json.loads(operation), list(names)) for operation, names in devices.items())
    return [
        call(
            "collect", devices=names, operation=it["name"], arguments=it.get("arguments", {}), reason="as the playbook"
        )
        for it, names in operations
    ]


def model_input() -> Iterator[Figure]:
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))

    def tokens(texts: list[str]) -> int:
        return sum(len(tokenizer.encode(text).ids) for text in texts)

    ours, cacheable, plain = [], [], []
    with folder() as site:
        linesman(site, "init", site)
        scenarios = [json.loads(line) for line in linesman(site, "lab", "list", "--json").splitlines()]
        for scenario in [it["name"] for it in scenarios if it["fault"]][::EVERY_NTH_SCENARIO]:
            wanted = checks_of(site, scenario, "--playbooks")
            sweep = sweep_for(wanted)
            _, swept = play(site, scenario, [sweep, GIVE_UP])
            prompts, _ = play(site, scenario, [sweep, *collects_for(wanted, swept), GIVE_UP])
            ours.append(tokens(prompts))
            cacheable.append(tokens([commonprefix(pair) for pair in pairwise(prompts)]) / ours[-1])
            script = [call("run", device=check["device"], command=check["command"]) for check in wanted]
            ending = {"role": "assistant", "content": '{"verdict": "unresolved"}'}
            plain.append(tokens(play(site, scenario, [*script, ending], plain=True)[0]))
    yield Figure(
        f"Model input for an incident, median of {len(ours)}",
        "50,000 tokens",
        f"{median(ours):,.0f} tokens, {median(cacheable):.0%} cacheable; at most {max(ours):,}",
        f"plain loop {median(plain):,.0f} tokens",
        median(ours) <= 50_000,
    )
