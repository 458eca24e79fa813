"""What `gazed check` reports."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Verdict: TypeAlias = Literal["pass", "warn", "fail", "skip"]


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str
    remedy: str = ""
    """Every warning and failure has one."""
    measured: dict[str, float] = field(default_factory=dict)


def judge(
    check: str, is_sound: object, detail: str, remedy: str, otherwise: Verdict = "fail", **measured: float
) -> Finding:
    if is_sound:
        return Finding(check, "pass", detail, measured=measured)
    return Finding(check, otherwise, detail, remedy, measured)


def any_failed(findings: list[Finding]) -> bool:
    return any(finding.verdict == "fail" for finding in findings)
