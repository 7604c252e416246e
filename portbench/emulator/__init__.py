"""Runs WGSL as any driver may, and reports what it saw. It judges nothing.

docs/method/emulator.md has its rules. To run a job, start from `measure.emulated_job`.

## From text to a trace

`compiler` turns an entry point's typed tree into a WebAssembly function that runs one invocation,
a *lane*, until it pauses: at a barrier, an atomic or a subgroup operation. `runtime` is what those
functions call, and the scheduler that calls them. It is written in a small part of Python
(`runtime.subset`), which `translation` turns into WebAssembly too. `engine` compiles both with
wasmtime. A `machine.Machine` links them to one memory, runs dispatches, and gives a `trace.Trace`.

## The data

- A *site* is one operation in a shader's text, as one chain of calls reaches it
  (`compiler.tracing`). Its number indexes `Trace.sites`; 0 means none.
- A *mark* goes beside every scalar. It is 0, or a `Reason` to doubt the value and the site that
  raised it. A result takes the greatest mark of its operands (`runtime.reasons`).
- An *event* is a mark and one *occurrence* of it: who raised it, and on what. It is *reported*
  if it is a fault, or once the value is a branch or an index, or is indeterminate and is stored.
- A *cell* remembers one scalar of shared memory: its mark, and who last wrote and read it, and
  when. A resource gets its cells a page at a time, as a run touches it (`runtime.cells`).
- An *analysis* is a module that plugs into `runtime.hooks`. `runtime.checks` finds races, and
  `runtime.counting` tallies what subgroups ask of memory, for a `CountingMachine`.

`runtime.records` lays out the memory: fixed tables, then the resources, then what one run needs.

## What always holds

- The same job, inputs and `Conditions` give the same outputs and trace, unless time runs out.
- Whether two accesses race rests on barriers alone, and never on which of them ran first.
- A read out of range gives zero and a store there is dropped, so a run goes on after a fault. It
  halts only where it cannot end.
- A mark never changes a value that is stored, so a replay or a run with `known` marks repeats the
  run before it.
- A page of cells is made before the first store to its bytes, and keeps them as they were. That is
  how `changes` undoes a run, in time that does not depend on the size of the resources.
- WGSL has no recursion, so each variable has a fixed place in its lane, and a pause saves nothing.

## Debugging the runtime

It never runs as Python, so `print` and breakpoints do nothing in it. Instead:

- Read the WebAssembly. A shader's is `compiler.program.compile_entry(source, entry)[1]`. A runtime
  module's is `translation.translated(module, [runtime.checks])`.
- To see two values, call `marks.report(Reason.TWO_WRITES, site, a, b)`. The first such call at
  that site comes back in `Trace.reports`, with `a` and `b` and the invocation.
- To stop and look around, call `subset.halt()`. Any record can then be read on the host, as in
  `machine._space.record(State, records.state)`.
- A SyntaxError from `translation` names a construct outside the subset. An error from wasmtime's
  validation usually means that an int met a float with no `float()` or `int()` between them.
- A wrong address is a trap or a wrong result, and cannot reach the host's own memory.
"""
