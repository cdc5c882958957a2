"""A platform plugin in Python, for a made-up switch whose port table gives state as bits."""

import json
import re

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

ENABLED = 0b01
CARRIER = 0b10

# Spans count UTF-8 bytes, so the reply is searched as bytes.
LINE = re.compile(rb"[^\n]+")
PORT = re.compile(rb"(\S+) +(0x[0-9a-f]{2})\s*")

DESCRIPTION = {
    "format": 1,
    "platform": "bitswitch",
    "title": "Bitswitch (an example in Python)",
    "version": "1.0.0",
    "secrets": [r"^unlock-code (\S+)"],
    "terminal": {"prompts": [r"[\w.-]+#"], "setup": ["terminal length 0"]},
    "commands": {"families": ["show ports", "show settings"]},
    "replies": {"rejected": ["^ERROR: "], "headings": ["^Port +Flags$"]},
    "operations": ["interfaces"],
    "parsed_operations": ["interfaces"],
}


class Setup(exports.Setup):
    def configure(self, data: bytes) -> None:
        pass

    def check(self) -> list[types.Problem]:
        return []


class Cli(exports.Cli):
    def describe(self) -> str:
        return json.dumps(DESCRIPTION)

    def render(self, operation: types.Operation, context: list[types.Named]) -> list[str]:
        if operation.name != "interfaces":
            raise Err(types.Failure_Unsupported(f"no commands for {operation.name}"))
        for argument in operation.arguments:
            if argument.name == "interface":
                return [f"show ports {argument.value.value}"]
        return ["show ports"]


class Rows(exports.Rows):
    def parse(self, operation: types.Operation | None, reply: types.Reply, context: list[types.Named]) -> types.Parsed:
        text = reply.text.encode()
        parsed = types.Parsed(rows=[], not_understood=[], incomplete=None)
        for line in LINE.finditer(text):
            if port := PORT.fullmatch(text, *line.span()):
                parsed.rows.append(interface(port))
            elif line[0].strip() and not line[0].startswith(b"Port "):
                # Never drop a line in silence: a shorter table would pass for the whole.
                parsed.not_understood.append(types.Span(*line.span()))
        return parsed


def interface(port: re.Match[bytes]) -> types.Row:
    def cell(name: str, value: str, group: int) -> types.Cell:
        return types.Cell(name, types.Value_Text(value), types.Span(*port.span(group)))

    bits = int(port[2], 16)
    cells = [
        cell("name", port[1].decode(), 1),
        cell("admin", "up" if bits & ENABLED else "down", 2),
        cell("oper", "up" if bits & CARRIER else "down", 2),
    ]
    return types.Row("interface", cells, types.Span(*port.span()))
