"""The values of a bare shader's uniforms: those that were set, and guesses for the rest."""

from collections.abc import Iterator, Mapping

from portbench.errors import UsageError
from portbench.plan.bare.guesses import Extent, guess
from portbench.wgsl import tree, types
from portbench.wgsl.uniforms import MAX_UNIFORM_BYTES, Part

Number = int | float


def numbers_of(variable: tree.Variable) -> list[Part]:
    if variable.type.size > MAX_UNIFORM_BYTES:
        limit = MAX_UNIFORM_BYTES >> 20
        raise UsageError(f"the uniform `{variable.name}` is past the limit of {limit} MiB")
    return list(Part(variable.name, variable.type).scalars())


def spellings(path: str) -> Iterator[str]:
    """What `--set` may call it: `params.size.x` or `size.x`."""
    yield path
    if inner := path.partition(".")[2]:
        yield inner


def values_of(
    variable: tree.Variable, given: Mapping[str, Number], extent: Extent
) -> tuple[dict[Part, Number], dict[Part, Number]]:
    """All its numbers in order, and those of them that are guesses. `given` goes by path."""
    parts = numbers_of(variable)
    siblings = {part.path.rpartition(".")[2] for part in parts}
    values, guessed = {}, {}
    for part in parts:
        assert isinstance(part.type, types.Scalar)
        if part.path in given:
            values[part] = given[part.path]
        else:
            values[part] = guessed[part] = guess(part.path, part.type, extent, siblings)
    return values, guessed


def following(guessed: Mapping[Part, Number], model: Mapping[Part, Number]) -> dict[Part, Number]:
    """A rival takes the baseline's number of the same name, or else the one at the same byte."""
    by_name = {part.path.partition(".")[2]: value for part, value in model.items()}
    by_place = {(part.offset, part.type): value for part, value in model.items()}
    return {
        part: by_name.get(part.path.partition(".")[2], by_place.get((part.offset, part.type), own))
        for part, own in guessed.items()
    }
