"""For devices that run at a few line speeds only."""

from collections.abc import Sequence

from pydantic import AfterValidator

from ..base import SerialLink


def baud_among(bauds: Sequence[int]) -> AfterValidator:
    def check(link: SerialLink) -> SerialLink:
        if link.baud not in bauds:
            raise ValueError(f"baud must be one of {', '.join(map(str, bauds))}")
        return link

    return AfterValidator(check)
