"""`gazed view`."""

import argparse
import asyncio

from ...daemon.client import Client
from ..view.server import serve
from .common import bounded, show


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("--port", type=bounded(int, 0, 65535), default=0, help="by default any that is free")


def run(arguments: argparse.Namespace) -> int:
    with Client() as client:
        client.status()
    asyncio.run(serve(client.path, arguments.port, lambda url: show(arguments, {"url": url}, url)))
    return 0
