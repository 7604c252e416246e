// gemv: result = alpha A x + beta y, for {{ "row" if ROW_MAJOR else "column" }}-major A in {{ "f16" if HALVES else "f32" }}. Needs no subgroups.
// The constants share the threads out to suit one shape.
{% if SLICED %}
// That has too few rows to fill a GPU, so `main` takes the columns in slices, and `add_slices` then
// adds those up.
{% endif %}

// A has m rows and n columns.
struct Params {
    m: u32,
    n: u32,
    alpha: f32,
    beta: f32,
    // The workgroups that it takes to cover the rows.
    bands: u32,
    {% if SLICED %}
    slices: u32,
    // In {{ "quads" if ROW_MAJOR else "columns" }}.
    slice_length: u32,
    {% endif %}
}

// `a` and `x` are padded to whole quads, which are four elements that lie together in memory.
@group(0) @binding(0) var<uniform> params: Params;
{% if HALVES %}
// The f16 are packed. Unpacking them needs no feature of the device.
@group(0) @binding(1) var<storage, read> a: array<vec2u>;
{% else %}
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
{% endif %}
{% if ROW_MAJOR and not SKEWED %}
@group(0) @binding(2) var<storage, read> x: array<vec4f>;
{% else %}
@group(0) @binding(2) var<storage, read> x: array<f32>;
{% endif %}
@group(0) @binding(3) var<storage, read> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> result: array<f32>;
{% if SLICED %}
@group(0) @binding(5) var<storage, read_write> partials: array<f32>;
{% endif %}

{% if not SHIP %}
// Only the launch reads these: what it aimed for, and the form of the shader that it chose.
const WORKGROUP = {{ WORKGROUP }}u;
const GROUPS = {{ GROUPS }}u;
const LOADS = {{ LOADS }}u;
const ROW_MAJOR = {{ ROW_MAJOR | lower }};
const SKEWED = {{ SKEWED | lower }};
const SLICED = {{ SLICED | lower }};

{% endif %}
// A workgroup has TEAMS teams, each of LANES threads that read neighbouring addresses.
const TEAMS = {{ TEAMS }}u;
const LANES = {{ LANES }}u;
// The rows that a workgroup takes.
const GROUP_ROWS = {{ GROUP_ROWS }}u;
// The quads that a thread has in flight{{ " for each of its rows" if ROW_MAJOR else "" }}.
const BATCH = {{ BATCH }}u;
// Loops are written out for these values.
const_assert TEAMS == {{ TEAMS }}u && LANES == {{ LANES }}u && GROUP_ROWS == {{ GROUP_ROWS }}u && BATCH == {{ BATCH }}u;

#include "../grid.wgsl"

alias Quad = {{ "vec2u" if HALVES else "vec4f" }};

fn floats(quad: Quad) -> vec4f {
    {% if HALVES %}
    return vec4(unpack2x16float(quad.x), unpack2x16float(quad.y));
    {% else %}
    return quad;
    {% endif %}
}

#include "shares.wgsl"

{% if not ROW_MAJOR %}
#include "down_columns.wgsl"
{% elif SKEWED %}
#include "along_skewed_rows.wgsl"
{% else %}
#include "along_rows.wgsl"
{% endif %}

{% set firsts = range(0, GROUP_ROWS, TEAMS * LANES) %}
{% if SLICED %}
fn store_partial(band: u32, slice: u32, place: u32) {
    let row = row_of(band, place);
    if place < GROUP_ROWS && row < params.m {
        partials[slice * params.m + row] = total(place);
    }
}

#include "add_slices.wgsl"

@compute @workgroup_size(TEAMS * LANES)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let band = group_index(grid) % params.bands;
    let slice = group_index(grid) / params.bands;
    if slice >= params.slices {
        return;
    }
    let start = slice * params.slice_length;
    multiply(band, thread / LANES, thread % LANES, start, start + params.slice_length);
    fold_shares(thread);
    {% for first in firsts %}
    store_partial(band, slice, {{ first }}u + thread);
    {% endfor %}
}
{% else %}
fn store(band: u32, place: u32, old: f32) {
    let row = row_of(band, place);
    if place < GROUP_ROWS && row < params.m {
        result[row] = params.alpha * total(place) + params.beta * old;
    }
}

@compute @workgroup_size(TEAMS * LANES)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let band = group_index(grid);
    if band >= params.bands {
        return;
    }
    // Loaded now, so that the wait for y hides behind the work.
    {% for first in firsts %}
    let y{{ loop.index0 }} = y[min(row_of(band, {{ first }}u + thread), params.m - 1u)];
    {% endfor %}
    multiply(band, thread / LANES, thread % LANES, 0u, 0xFFFFFFFFu);
    fold_shares(thread);
    {% for first in firsts %}
    store(band, {{ first }}u + thread, y{{ loop.index0 }});
    {% endfor %}
}
{% endif %}
