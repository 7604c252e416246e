"""Counts what a job asks of the hardware, line by line, and says where most of it is wasted.

`running` has the emulator count each dispatch, or a sample of it. `dependence` tells it which
inputs it has to make. `counts` holds what comes back, `costs` weighs it, `advice` finds the few
sentences, `cautions` says what to doubt, and `rows` puts it all beside the source.
docs/tasks/profile.md has the rules.
"""
