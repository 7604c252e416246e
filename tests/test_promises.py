"""What a release offers stays. Add to the snapshot with `python tests/test_promises.py`."""

import inspect
from pathlib import Path

import msgspec
from typer.main import get_command

import portbench as pb
from portbench.api import Settings
from portbench.cli import app

SNAPSHOT = Path(__file__).parent / "data" / "public-interface.txt"


def interface():
    for name in pb.__all__:
        value = getattr(pb, name)
        yield name
        if isinstance(value, type) and issubclass(value, msgspec.Struct | Exception):
            yield from (f"{name}.{field}" for field in getattr(value, "__struct_fields__", ()))
        elif callable(value) and value is not pb.Params:
            for position, each in enumerate(inspect.signature(value).parameters.values()):
                place = position if each.kind is each.POSITIONAL_OR_KEYWORD else "*"
                yield f"{name}({place}: {each.name})"
    yield from (f"settings({name})" for name in Settings.__annotations__)
    for name, command in get_command(app).commands.items():
        yield from (f"portbench {name} {flag}" for each in command.params for flag in each.opts)


def test_nothing_released_is_gone():
    assert set(SNAPSHOT.read_text().splitlines()) <= set(interface())


if __name__ == "__main__":
    SNAPSHOT.write_text(
        "\n".join(sorted({*SNAPSHOT.read_text().splitlines(), *interface()})) + "\n"
    )
