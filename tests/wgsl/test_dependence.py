"""Which inputs decide whether a statement runs."""

import pytest

from portbench.wgsl.dependence import dependence_of

SHADER = """
@group(0) @binding(0) var<storage> a: u32;
@group(0) @binding(1) var<storage> b: u32;
@group(0) @binding(2) var<storage, read_write> out: u32;
@compute @workgroup_size(1) fn main() { loop { BEFORE out = 1; continuing { break if true; } } }
"""


@pytest.mark.parametrize(
    ("before", "inputs"),
    [
        ("if a > 0 { return; }", "a"),
        ("if a > 0 { if b > 0 { return; } }", "ab"),
        ("if a > 0 {} else if b > 0 { continue; }", "ab"),
        ("if a > 0 { { break; } }", "a"),
        ("switch a { case 0 { return; } default {} }", "a"),
        ("switch a { case 0 { continue; } default {} }", "a"),
        ("if a > 0 { loop { if b > 0 { return; } break; } }", "ab"),
        ("{ if a > 0 { break; } loop { break; } }", "a"),
        ("if a > 0 { _ = b; }", ""),
        ("switch a { case 0 { break; } default {} }", ""),
        ("if a > 0 { loop { if b > 0 { break; } } }", ""),
    ],
)
def test_each_condition_on_the_way_to_an_exit_guards_what_follows(before, inputs):
    flow = dependence_of(SHADER.replace("BEFORE", before), "main")
    (store,) = flow.stores
    assert flow.sources(store.guards) == set(inputs)
