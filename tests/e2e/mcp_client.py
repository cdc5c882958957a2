"""Works one case in each era of MCP, and prints each report as a line of JSON.

Its argument is the binary, for `linesman mcp`, or the URL of a service.
"""

import asyncio
import json
import os
import sys
from typing import Any, Literal

from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client  # type: ignore[attr-defined]
from mcp.types import CallToolResult, TextContent


def text(result: CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, TextContent))


def connect(target: str, mode: Literal["legacy", "auto"]) -> Client:
    if not target.startswith("http"):
        return Client(StdioServerParameters(command=target, args=["mcp"], env=dict(os.environ)), mode=mode)
    http = create_mcp_http_client(headers={"Authorization": f"Bearer {os.environ['LINESMAN_TOKEN']}"})
    return Client(streamable_http_client(target, http_client=http), mode=mode)


async def work(target: str, mode: Literal["legacy", "auto"]) -> None:
    async with connect(target, mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"open_case", "run_command", "record_finding", "conclude"} <= names, names
        assert not [name for name in names if "approve" in name or "apply" in name], names
        assert (await client.call_tool("find_devices", {"query": "*"})).is_error

        opening = {"question": "Is Gi0/2 up on r1?"}
        case = (await client.call_tool("open_case", opening)).structured_content["id"]
        assert (await client.call_tool("open_case", opening)).structured_content["id"] == case

        async def call(tool: str, **arguments: Any) -> CallToolResult:
            return await client.call_tool(tool, arguments | ({"case": case} if target.startswith("http") else {}))

        refused = await call("run_command", device="r1", command="reload", reason="test")
        assert refused.is_error and "refused" in text(refused), refused
        evidence = text(
            await call("run_command", device="r1", command="show ip interface brief", reason="test")
        ).split()[1]
        for statement, value in [("shut", "down"), ("up", "up")]:
            await call(
                "record_finding", statement=statement, evidence=evidence, quote=value, subject="Gi0/2", value=value
            )
        await call("conclude", verdict="answered", answer="No.", symptom=["F1"])
        print(json.dumps((await client.call_tool("case_report", {"case": case})).structured_content))


if __name__ == "__main__":
    asyncio.run(work(sys.argv[1], "legacy"))
    asyncio.run(work(sys.argv[1], "auto"))
