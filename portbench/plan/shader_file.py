"""A user's .wgsl file as a rival within a kernel family."""

import contextlib
import dataclasses
import re
from pathlib import Path

from portbench import wgsl
from portbench.errors import Skip, UsageError, require, unknown
from portbench.model.kernel import Kernel, Launch, Params, Tuning, Variant
from portbench.plan.assembly import read_file, unmarked


def variant_from_file(
    kernel: Kernel, path: Path, preprocess: str | None
) -> tuple[Variant, Variant]:
    """Returns the file's variant, and the one whose bindings, passes and grid it takes."""
    # A preprocessor may drop comments, so the header is read from the file itself.
    model = _model(kernel, path, wgsl.read_shader(path))
    preprocess = preprocess or model.preprocess
    declared = wgsl.declared_constants(unmarked(read_file(path, preprocess), path.name).wgsl)
    tuning = dict(model.tuning)
    for name in tuning:
        if (spelling := declared.get(name.upper(), declared.get(name))) is not None:
            if not (number := re.fullmatch(r"(0[xX][0-9a-fA-F]{1,8}|\d{1,10})[iu]?", spelling)):
                raise UsageError(f"{path}: {name.upper()} must be a plain number, not `{spelling}`")
            tuning[name] = Tuning((int(number[1], 16 if "x" in spelling.lower() else 10),))

    def launch(p: Params) -> Launch:
        p = Params(**vars(p), DECLARED=declared)
        try:
            planned = model.launch(p)
        except ZeroDivisionError:
            raise UsageError(f"{path}: a tuning constant is 0") from None
        for name in sorted(_depend_on_size(kernel, model, p) & declared.keys()):
            wanted = wgsl.spelling(planned.constants[name])
            require(
                declared[name].rstrip("u") == wanted.rstrip("u"),
                f"{path.name} has {name} = {declared[name]}, and this size needs {wanted}; "
                "give --set the sizes that it was printed for",
            )
        constants = {name: v for name, v in planned.constants.items() if name not in declared}
        # The file may have been edited, so its needs are read from its text.
        return dataclasses.replace(planned, constants=constants, workgroup=None)

    doc = f"{model.name}, edited"
    edited = Variant(path.name, [path.resolve()], launch, tuning, doc, preprocess=preprocess)
    edited.folder = model.folder  # for a Dispatch with a shader of its own
    return edited, model


def _model(kernel: Kernel, path: Path, text: str) -> Variant:
    if not (header := wgsl.header(text)):
        example = f"// portbench: {kernel.name}/{kernel.variants[0].name}"
        raise UsageError(
            f"{path} needs a comment such as `{example}`, to name the variant whose bindings and "
            "grid it has; `portbench source` prints one"
        )
    if header[0].lower() != kernel.name.lower():
        raise UsageError(f"{path} is written for the kernel {header[0]}, not {kernel.name}")
    models = {variant.name.lower(): variant for variant in kernel.variants if variant.shaders}
    if (name := header[1].lower()) not in models:
        raise unknown(f"variant in the header of {path}:", name, models)
    return models[name]


def _depend_on_size(kernel: Kernel, model: Variant, p: Params) -> set[str]:
    """The constants that the awkward sizes change. The others are the file's to choose."""
    here = model.launch(p).constants
    names = set()
    for sizes in kernel.awkward:
        with contextlib.suppress(Skip):
            there = model.launch(Params(**{**vars(p), **sizes})).constants
            names |= {name for name, value in here.items() if there.get(name) != value}
    return names
