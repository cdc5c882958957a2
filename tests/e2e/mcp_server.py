"""A ticket desk, as an MCP server on standard input and output. Its answers are synthetic."""

import asyncio
import os

from mcp.server import MCPServer

server = MCPServer("desk")


@server.tool()
def tickets(device: str, days: int = 1) -> str:
    seen = "set" if "NOC_PASSWORD" in os.environ else "unset"
    return f"1 ticket for {device} in {days} days, NOC_PASSWORD {seen}\nsnmp-server community s3cr3t-c0mm RO"


@server.tool()
def flood() -> str:
    return "x" * 100_000


@server.tool()
async def hang() -> str:
    await asyncio.sleep(60)
    return "late"


@server.tool()
def close_all() -> str:
    return "closed"


if __name__ == "__main__":
    server.run()
