"""Checks what a client sent, before any of it can reach the loop."""

import dataclasses
import functools
import operator
from typing import Annotated, Any, Literal, cast, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError, create_model

from ..config.base import Section
from ..config.errors import InputError
from ..rt_loop.goals import GOALS, Dock, Follow, Goal, Lifetime, Look, Quaternion
from . import protocol
from .protocol import Document


class Request(Section):
    """One that asks or stops something is welcome however late."""

    command: Any
    expires_s: Any = None

    def to_command(self) -> Document:
        return self.model_dump(exclude=None if isinstance(self, Expiring) else {"expires_s"})


class _Timeless(Request):
    expires_s: float | None = None


class Expiring(Request):
    expires_s: float = Field()


class Plain(_Timeless):
    command: Literal["status", "disarm", "stop"]


class Estop(_Timeless):
    command: Literal["estop"]
    cut: bool = False


class Subscribe(_Timeless):
    command: Literal["subscribe"]
    after: int | None = Field(None, ge=-1, le=2**62)


class Stream(_Timeless):
    command: Literal["stream"]
    every: int = Field(1, ge=1, le=protocol.MAX_EVERY)
    backlog_s: float = Field(protocol.DEFAULT_BACKLOG_S, ge=0.1, le=protocol.HISTORY_S)


class Describe(_Timeless):
    command: Literal["describe"]


class Frames(_Timeless):
    command: Literal["frames"]
    unix_s: float | None = None


_Spin = Annotated[float, Field(ge=-70, le=70)]
_Force = Annotated[float, Field(ge=-320, le=320)]


class Imu(_Timeless):
    """The ranges are those of the widest common sensors: 4000 °/s and 32 g."""

    command: Literal["imu"]
    captured_unix_s: float
    attitude_xyzw: Quaternion
    rate_rad_s: tuple[_Spin, _Spin, _Spin]
    acceleration_m_s2: tuple[_Force, _Force, _Force]

    def to_command(self) -> Document:
        command = super().to_command()
        return command | {"captured_s": command.pop("captured_unix_s") - protocol.unix_epoch_s()}


class Enable(Expiring):
    command: Literal["arm", "reset", "home"]


class Pursue(Expiring):
    """Each goal's request is made from its declaration."""

    def to_goal(self) -> Goal:
        kind = GOALS[self.command]
        return kind(**{field.name: getattr(self, field.name) for field in dataclasses.fields(kind)})


class Leased(Pursue):
    """A goal that runs to its end. With `lasts_s`, the daemon ends it sooner unless it is renewed."""

    lasts_s: Lifetime | None = None

    def to_command(self) -> Document:
        return self.model_dump(exclude={"lasts_s"})


class Renew(Expiring):
    command: Literal["renew"]
    goal: int
    lasts_s: Lifetime


def _request_for(name: str, goal: type[Goal]) -> type[Pursue]:
    hints = get_type_hints(goal, include_extras=True)
    fields: dict[str, Any] = {
        field.name: (hints[field.name], ... if field.default is dataclasses.MISSING else field.default)
        for field in dataclasses.fields(goal)
    }
    fields["command"] = (cast(Any, Literal)[name], ...)
    return create_model(goal.__name__, __base__=Leased if goal in (Follow, Dock) else Pursue, **fields)


class Set(Expiring):
    command: Literal["set"]
    settings: list[str] = Field(min_length=1, max_length=protocol.MAX_SETTINGS)


_KINDS: Any = (Plain, Estop, Subscribe, Stream, Describe, Frames, Imu, Enable, Renew, Set)
_KINDS += tuple(_request_for(*each) for each in GOALS.items())
_ANY_KIND: Any = cast(Any, Annotated)[functools.reduce(operator.or_, _KINDS), Field(discriminator="command")]
_REQUEST: TypeAdapter[Request] = TypeAdapter(_ANY_KIND)
_MAX_MESSAGE_CHARACTERS = 300


def parse_request(line: bytes) -> Request:
    try:
        request = _REQUEST.validate_json(line)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False, include_context=False)[0]
        message = f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}"
        raise InputError(f"{message[:_MAX_MESSAGE_CHARACTERS]}. Nothing was changed.") from None
    goal = request.to_goal() if isinstance(request, Pursue) else None
    if isinstance(goal, Look) and goal.is_direction and not any(goal.target_m):
        raise InputError("look.target_m: a direction cannot be all zeros. Nothing was changed.")
    return request
