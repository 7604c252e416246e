"""Drops the findings that the user allows, and gives the others the text of their line."""

import functools
from collections.abc import Iterable, Set

from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import UsageError
from portbench.model.findings import Finding, Kind, kinds_named
from portbench.model.job import Place, Shader


def kept(findings: Iterable[Finding], shaders: list[Shader], allowed: Set[Kind]) -> list[Finding]:
    """A comment on either line of a race waives it."""
    waived = {each for shader in shaders for each in _waived(shader)}
    return [
        replace(finding, code=finding.code or _code(finding, shaders))
        for finding in findings
        if finding.kind not in allowed
        and ((finding.file, finding.line), finding.kind) not in waived
        and (finding.other, finding.kind) not in waived
    ]


@functools.lru_cache(maxsize=16)
def _waived(shader: Shader) -> list[tuple[Place, Kind]]:
    found = []
    for line, names in wgsl.waivers(shader.wgsl).items():
        try:
            found += [(shader.locate(line), kind) for kind in kinds_named(names)]
        except UsageError as error:
            raise UsageError(f"{shader.locate(line)}: {error}") from None
    return found


def _code(finding: Finding, shaders: list[Shader]) -> str:
    lines = (_lines(shader).get((finding.file, finding.line)) for shader in shaders)
    return next(filter(None, lines), "")


@functools.lru_cache(maxsize=16)
def _lines(shader: Shader) -> dict[object, str]:
    numbered = enumerate(shader.wgsl.split("\n"), 1)
    return {shader.locate(number): line.strip() for number, line in numbered if line.strip()}
