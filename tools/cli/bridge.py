"""`gazed bridge`."""

import argparse
import signal

from prometheus_client import CollectorRegistry, start_http_server

from ...config.errors import Refusal
from ..bridge.prometheus import ALERT_RULES, StatusCollector
from .common import bounded, show

DEFAULT_ADDRESS, DEFAULT_PORT = "127.0.0.1", 9643
_ENDING = {signal.SIGINT, signal.SIGTERM}


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("system", choices=["prometheus"], type=str.lower)
    parser.add_argument(
        "--address",
        default=DEFAULT_ADDRESS,
        help=f"to listen on; anyone who reaches it can read the metrics (default {DEFAULT_ADDRESS})",
    )
    parser.add_argument(
        "--port",
        type=bounded(int, 0, 65535),
        default=DEFAULT_PORT,
        help=f"0 takes a free one (default {DEFAULT_PORT})",
    )
    parser.add_argument("--rules", action="store_true", help="print the alert rules, and exit")


def run(arguments: argparse.Namespace) -> int:
    if arguments.rules:
        rules = ALERT_RULES.read_text(encoding="utf-8")
        show(arguments, {"rules": rules}, rules.rstrip())
        return 0
    registry = CollectorRegistry()
    registry.register(StatusCollector())
    # Before the server's threads start, which inherit the mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
    try:
        try:
            server, _ = start_http_server(arguments.port, arguments.address, registry)
        except (OSError, UnicodeError) as error:
            raise Refusal(
                f"Cannot listen on {arguments.address!r}, port {arguments.port}: {error}. "
                "Give another --address or --port."
            ) from None
        with server:
            host = f"[{arguments.address}]" if ":" in arguments.address else arguments.address
            url = f"http://{host}:{server.server_port}/metrics"
            show(arguments, {"url": url}, f"Serving {url}")
            signal.sigwait(_ENDING)
            server.shutdown()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING)
    return 0
