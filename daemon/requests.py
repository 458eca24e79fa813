"""Checks what a client sent, before any of it can reach the loop."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from ..config.base import Section, Vector3
from ..config.errors import InputError
from . import protocol

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Rate = Annotated[float, Field(ge=-100, le=100)]
Waypoint = Annotated[list[Coordinate], Field(min_length=4, max_length=4)]


class _Timeless(Section):
    """Asks something or stops something, and so is welcome however late."""

    expires_s: float | None = None


class Expiring(Section):
    expires_s: float


class Plain(_Timeless):
    command: Literal["status", "disarm", "stop"]


class Estop(_Timeless):
    command: Literal["estop"]
    cut: bool = False


class Subscribe(_Timeless):
    command: Literal["subscribe"]
    after: int | None = Field(None, ge=-1, le=2**62)


class Enable(Expiring):
    command: Literal["arm", "reset", "home"]


class Look(Expiring):
    command: Literal["look"]
    target_m: Vector3
    is_direction: bool = False


class Drive(Expiring):
    command: Literal["drive"]
    speed_m_s: Rate
    turn_rad_s: Rate
    lasts_s: float = Field(protocol.DEFAULT_DRIVE_S, gt=0, le=protocol.MAX_DRIVE_S)


class Follow(Expiring):
    command: Literal["follow"]
    waypoints: list[Waypoint] = Field(min_length=1, max_length=protocol.MAX_WAYPOINTS)


class Dock(Expiring):
    command: Literal["dock"]
    teach: bool = False


class Set(Expiring):
    command: Literal["set"]
    settings: list[str] = Field(min_length=1, max_length=protocol.MAX_SETTINGS)


Request = Plain | Estop | Subscribe | Enable | Look | Drive | Follow | Dock | Set
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="command")])
_MAX_MESSAGE_CHARACTERS = 300


def parse_request(line: bytes) -> Request:
    try:
        request = _REQUEST.validate_json(line)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False, include_context=False)[0]
        message = f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}"
        raise InputError(f"{message[:_MAX_MESSAGE_CHARACTERS]}. Nothing was changed.") from None
    if isinstance(request, Look) and request.is_direction and not any(request.target_m):
        raise InputError("look.target_m: a direction cannot be all zeros. Nothing was changed.")
    return request
