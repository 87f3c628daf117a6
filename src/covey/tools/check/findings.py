"""What a check reports."""

from typing import NamedTuple


class Finding(NamedTuple):
    breaks_training: bool
    problem: str
    fix: str


class Checkup(NamedTuple):
    env: str
    spaces: str
    facts: list[str]
    findings: list[Finding]


class Findings:
    """Keeps the first finding on each topic, since most faults recur at every step."""

    def __init__(self) -> None:
        self._by_topic: dict[str, Finding] = {}

    def problem(self, topic: str, problem: str, fix: str) -> None:
        self._by_topic.setdefault(topic, Finding(True, problem, fix))

    def warning(self, topic: str, problem: str, fix: str) -> None:
        self._by_topic.setdefault(topic, Finding(False, problem, fix))

    def sorted(self) -> list[Finding]:
        return sorted(self._by_topic.values(), key=lambda finding: not finding.breaks_training)
