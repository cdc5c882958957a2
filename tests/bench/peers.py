"""The other clients: `peers.py CLIENT JOB.json`. Like `linesman run --json`, each prints a line for each reply.

Each imports only its own library, since that is part of what is measured.
"""

import json
import sys
from typing import NotRequired, TypedDict

HOST = "127.0.0.1"


class Job(TypedDict):
    ports: list[int]
    commands: list[str]
    username: str
    password: NotRequired[str]
    key: NotRequired[str]


def show(output: str) -> None:
    sys.stdout.write(json.dumps({"output": output}) + "\n")
    sys.stdout.flush()


def with_netmiko(job: Job) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from netmiko import ConnectHandler

    def visit(port: int) -> None:
        with ConnectHandler(
            device_type="cisco_ios",
            host=HOST,
            port=port,
            username=job["username"],
            password=job.get("password"),
            use_keys="key" in job,
            key_file=job.get("key"),
        ) as device:
            for command in job["commands"]:
                show(str(device.send_command(command, read_timeout=300)))

    with ThreadPoolExecutor(len(job["ports"])) as threads:
        list(threads.map(visit, job["ports"]))


def with_scrapli(job: Job) -> None:
    import asyncio

    from scrapli import AuthOptions, Cli, SessionOptions, TransportSsh2Options

    async def visit(port: int) -> None:
        login = AuthOptions(username=job["username"], password=job.get("password"), private_key_path=job.get("key"))
        async with Cli(
            HOST,
            port=port,
            definition_file_or_name="cisco_iosxe",
            auth_options=login,
            session_options=SessionOptions(operation_timeout_s=300),
            transport_options=TransportSsh2Options(),
        ) as device:
            for command in job["commands"]:
                show((await device.send_input_async(command)).result)

    async def visit_all() -> None:
        await asyncio.gather(*map(visit, job["ports"]))

    asyncio.run(visit_all())


def with_asyncssh(job: Job) -> None:
    """The floor: one round trip a command, with no check of the echo and no confirmation of the end."""
    import asyncio

    import asyncssh

    async def read_to_prompt(terminal: "asyncssh.SSHClientProcess[str]") -> str:
        pieces = [""]
        while not pieces[-1].endswith(("#", "# ")):
            pieces.append(await terminal.stdout.read(1 << 20))
            if not pieces[-1]:
                raise EOFError("the device hung up")
        return "".join(pieces)

    async def visit(port: int) -> None:
        async with asyncssh.connect(
            HOST,
            port,
            username=job["username"],
            password=job.get("password"),
            client_keys=[job["key"]] if "key" in job else None,
            known_hosts=None,
        ) as connection:
            terminal = await connection.create_process(term_type="vt100", term_size=(511, 1000))
            await read_to_prompt(terminal)
            for command in job["commands"]:
                terminal.stdin.write(command + "\n")
                show(await read_to_prompt(terminal))

    async def visit_all() -> None:
        await asyncio.gather(*map(visit, job["ports"]))

    asyncio.run(visit_all())


if __name__ == "__main__":
    with open(sys.argv[2]) as file:
        {"netmiko": with_netmiko, "scrapli": with_scrapli, "asyncssh": with_asyncssh}[sys.argv[1]](json.load(file))
