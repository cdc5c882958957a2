"""Works one case through `linesman mcp` in each era of the protocol, and prints each report as a line of JSON."""

import asyncio
import json
import os
import sys
from typing import Literal

from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, TextContent


def text(result: CallToolResult) -> str:
    return "".join(
        block.text for block in result.content if isinstance(block, TextContent)
    )


async def work(binary: str, mode: Literal["legacy", "auto"]) -> None:
    server = StdioServerParameters(command=binary, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"open_case", "run_command", "record_finding", "conclude"} <= names, (
            names
        )
        assert (await client.call_tool("find_devices", {"query": "*"})).is_error

        opening = {"question": "Is Gi0/2 up on r1?"}
        opened = await client.call_tool("open_case", opening)
        assert (await client.call_tool("open_case", opening)).structured_content[
            "id"
        ] == opened.structured_content["id"]

        refused = await client.call_tool(
            "run_command", {"device": "r1", "command": "reload", "reason": "test"}
        )
        assert refused.is_error and "refused" in text(refused), refused
        read = {"device": "r1", "command": "show ip interface brief", "reason": "test"}
        evidence = text(await client.call_tool("run_command", read)).split()[1]
        for statement, value in [("shut", "down"), ("up", "up")]:
            finding = {
                "statement": statement,
                "evidence": evidence,
                "quote": value,
                "subject": "Gi0/2",
                "value": value,
            }
            await client.call_tool("record_finding", finding)
        await client.call_tool(
            "conclude", {"verdict": "answered", "answer": "No.", "symptom": ["F1"]}
        )
        report = await client.call_tool(
            "case_report", {"case": opened.structured_content["id"]}
        )
        print(json.dumps(report.structured_content))


if __name__ == "__main__":
    asyncio.run(work(sys.argv[1], "legacy"))
    asyncio.run(work(sys.argv[1], "auto"))
