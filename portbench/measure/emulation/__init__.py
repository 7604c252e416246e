"""Judges a job on the emulator: at each subgroup size, in several orders, and with each liberty."""

from portbench.measure.emulation.causes import SizeVerdict
from portbench.measure.emulation.judge import Emulation, Judgement

__all__ = ["Emulation", "Judgement", "SizeVerdict"]
