"""The person at the robot, who consents to motion and answers what only an eye can tell."""

import argparse
import os
import re
import select
import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}
_LONGEST_LINE_BYTES, _LONGEST_QUOTE = 4096, 40
_STDERR_FD = 2
Parse: TypeAlias = Callable[[str], Any]
"""Turns a typed line into an answer, or raises ValueError with what is wrong with it."""


def yes_or_no(line: str) -> bool:
    if (answer := _ANSWERS.get(line.strip().lower())) is None:
        raise ValueError("type yes or no")
    return answer


def numbers(low: Sequence[float], high: Sequence[float]) -> Parse:
    """Reads a line of numbers within bounds. `skip` gives an empty list."""

    def parse(line: str) -> list[float]:
        line = line.lower().strip(" \t\r\n()[]")
        if line == "skip":
            return []
        words = re.split("[,;x\u00d7]", line) if re.search("[,;x\u00d7]", line) else line.split()
        try:
            values = [float(word) for word in words]
        except ValueError:
            raise ValueError("type plain numbers, with a decimal point and no unit, or skip") from None
        if len(values) != len(low):
            raise ValueError(f"type {len(low)} numbers, not {len(values)}, or skip")
        for least, value, most in zip(low, values, high, strict=True):
            if not least <= value <= most:
                raise ValueError(f"{value:g} is not between {least:g} and {most:g}")
        return values

    return parse


def add_consent_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="consent to the motion, and be asked nothing")


class Operator:
    """Nobody is there: `consents` was decided beforehand, and no question gets an answer.

    No method may wait, since a powered robot must go on ticking.
    """

    def __init__(self, consents: bool = False) -> None:
        self.consents = consents
        self.answer: Any = None
        """To the last question; None if nobody gave one."""

    def say(self, text: str) -> None:
        pass

    def ask(self, question: str, parse: Parse = yes_or_no, hint: str = "yes/no") -> None:
        pass

    def poll(self) -> bool:
        """Called on every tick. True while an answer is awaited."""
        return False


class Terminal(Operator):
    """Talks on stderr and listens on stdin. With `consents`, it talks but asks nothing."""

    def __init__(self, consents: bool = False) -> None:
        super().__init__(consents)
        self._listens, self._question = not consents and sys.stdin is not None, ""
        self._unsaid: deque[str] = deque()
        self._line = b""

    def say(self, text: str) -> None:
        self._unsaid.append(f"{text}\n")
        self._flush()

    def ask(self, question: str, parse: Parse = yes_or_no, hint: str = "yes/no") -> None:
        self.answer, self._parse = None, parse
        if self._listens:
            # A key pressed before the question is no answer to it.
            while sys.stdin.isatty() and _has_input() and _read(_LONGEST_LINE_BYTES):
                pass
            self._question = f"{question} [{hint}] "
            self._unsaid.append(self._question)

    def poll(self) -> bool:
        self._flush()
        if self._question and _has_input():
            self._hear(_read(1))
        return bool(self._question)

    def _hear(self, byte: bytes) -> None:
        self._line += byte
        if not byte or len(self._line) > _LONGEST_LINE_BYTES:
            self._listens, self._question = False, ""
            self.say("")
        elif byte == b"\n":
            line, self._line = self._line.decode("utf-8-sig", errors="replace"), b""
            try:
                self.answer, self._question = self._parse(line), ""
            except ValueError as error:
                typed = repr(line.strip()[:_LONGEST_QUOTE]) if line.strip() else "An empty line"
                self._unsaid.append(f"{typed} is not an answer: {error}.\n{self._question}")

    def _flush(self) -> None:
        # A terminal that is paused or has gone must not stall the loop, nor keep it from parking.
        try:
            while self._unsaid and select.select([], [_STDERR_FD], [], 0)[1]:
                print(self._unsaid.popleft(), end="", file=sys.stderr, flush=True)
        except OSError:
            self._unsaid.clear()


def _read(count: int) -> bytes:
    """A terminal that has gone has nothing more to say."""
    try:
        return os.read(sys.stdin.fileno(), count)
    except OSError:
        return b""


def _has_input() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])
