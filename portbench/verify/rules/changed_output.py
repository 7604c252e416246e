from portbench.verify.comparison import Difference
from portbench.verify.rule import Fault


class ChangedOutput(Fault):
    """A file or a constant that takes the place of a recorded pipeline changes an output of the
    chain. The finding names the first dispatch that stored something else."""

    kind = "changed-output"
    faulty = "dst[i] = src[i] << 2u;"
    mended = "dst[i] = src[i] << 1u;"

    difference: Difference  # in what that dispatch stored
    output: str  # of the chain, which changes with it

    def message(self) -> str:
        return (
            f"it does not store what the recorded shader does, which changes `{self.output}`: "
            f"{self.difference}"
        )

    def help(self) -> str:
        return "mend the edit; if it needs another grid, give that with --groups"
