// Makes the arrays that pack/contents.py and model/recipes.py describe, and checks their digests.

import { fromBase64 } from "../../devices/browser/page/encoding.mjs";
import { Failure } from "./failure.mjs";

export const ARRAY_TYPES = {
  u1: Uint8Array,
  i1: Int8Array,
  u2: Uint16Array,
  i2: Int16Array,
  u4: Uint32Array,
  i4: Int32Array,
  f4: Float32Array,
};

export async function inflated(base64) {
  const stream = new Blob([fromBase64(base64)])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export class Arrays {
  #held = new Map();
  #rules;
  #textOf;

  constructor(rules, textOf) {
    this.#rules = rules;
    this.#textOf = textOf;
    this.blockBytes = rules.BLOCK_BYTES;
  }

  // Neighbouring problems often share an input.
  keepOnly(contents) {
    const kept = new Set(contents.map(keyOf));
    for (const key of this.#held.keys()) if (!kept.has(key)) this.#held.delete(key);
  }

  held(contents) {
    return this.#held.get(keyOf(contents));
  }

  // Returns the numbers of the blocks that differ. If none does, it holds these bytes from now on.
  async offer(contents, bytes) {
    const size = this.blockBytes;
    const differing = [];
    for (const [block, expected] of contents.digests.entries()) {
      const digest = await crypto.subtle.digest(
        "SHA-256",
        bytes.subarray(block * size, (block + 1) * size),
      );
      const found = new DataView(digest).getBigUint64(0);
      if (found !== BigInt(`0x${expected}`)) differing.push(block);
    }
    if (!differing.length) this.#held.set(keyOf(contents), bytes);
    return differing;
  }

  // `inputs` are those of the problem, which a stencil reads.
  async made(contents, inputs) {
    if (this.held(contents)) return this.held(contents);
    const bytes = new Uint8Array(contents.nbytes);
    let at = 0;
    for (const part of contents.parts) {
      if (part.type === "stored") {
        bytes.set(await inflated(this.#textOf(part.blob)), at);
        at += part.nbytes;
      } else if (part.type === "drawn") {
        at += draw(part, new ARRAY_TYPES[part.element](bytes.buffer, at, part.count));
      } else {
        const fields = part.inputs.map(
          (name) => new Float32Array(this.held(inputs[name].contents).buffer),
        );
        at += applyStencil(part, fields, bytes.buffer, this.#rules.POISON);
      }
    }
    if ((await this.offer(contents, bytes)).length) {
      throw new Failure("error", "this browser did not make the data that was packed");
    }
    return bytes;
  }
}

function keyOf({ digests }) {
  return digests.join("");
}

const WORD = 2 ** 32;
const [M0, M1, M2, M3] = [0x9fccf645, 0x4385df64, 0x1fc65da4, 0x2360ed05];

// numpy's PCG64, as 32-bit words: the low half of each output, then the high half.
class Pcg64 {
  words = new Uint32Array(4096);
  at = this.words.length;

  constructor({ state, increment }) {
    const limbs = (text) =>
      Uint32Array.from([0n, 32n, 64n, 96n], (shift) =>
        Number(BigInt.asUintN(32, BigInt(text) >> shift)),
      );
    this.state = limbs(state);
    this.increment = limbs(increment);
  }

  next() {
    if (this.at === this.words.length) this.#refill();
    return this.words[this.at++];
  }

  // A column of the product is summed twice: exactly in its low word, and roughly as a double.
  // Together they give its carry.
  #refill() {
    const { words, state } = this;
    const { imul, floor } = Math;
    const [c0, c1, c2, c3] = this.increment;
    for (let at = 0; at < words.length; at += 2) {
      const s0 = state[0],
        s1 = state[1],
        s2 = state[2],
        s3 = state[3];
      state[0] = imul(s0, M0) + c0;
      let carry = floor((s0 * M0 + c0 - state[0]) / WORD + 0.5);
      state[1] = imul(s0, M1) + imul(s1, M0) + c1 + carry;
      carry = floor((s0 * M1 + s1 * M0 + c1 + carry - state[1]) / WORD + 0.5);
      state[2] = imul(s0, M2) + imul(s1, M1) + imul(s2, M0) + c2 + carry;
      carry = floor((s0 * M2 + s1 * M1 + s2 * M0 + c2 + carry - state[2]) / WORD + 0.5);
      state[3] = imul(s0, M3) + imul(s1, M2) + imul(s2, M1) + imul(s3, M0) + c3 + carry;

      // The two halves of the state, xored, and rotated right by its top six bits.
      const [turn, swap] = [(state[3] >>> 26) & 31, state[3] >>> 31];
      const low = state[swap] ^ state[swap + 2];
      const high = state[1 - swap] ^ state[3 - swap];
      words[at] = (low >>> turn) | ((high << 1) << (31 - turn));
      words[at + 1] = (high >>> turn) | ((low << 1) << (31 - turn));
    }
    this.at = 0;
  }
}

// Returns the bytes that it filled.
export function draw(recipe, values) {
  const random = new Pcg64(recipe.stream);
  const { spare } = recipe.stream;
  if (spare !== null && recipe.bits < 64) random.words[--random.at] = spare;
  (recipe.kind === "floats" ? drawFloats : drawIntegers)(random, recipe, values);
  return values.byteLength;
}

function drawFloats(random, { bits, low, span, spikes }, values) {
  const [threshold, factor] = spikes ?? [Infinity, 1];
  for (let at = 0; at < values.length; at++) {
    const value =
      bits === 32
        ? (random.next() >>> 8) / 2 ** 24
        : low + span * (((random.next() >>> 11) + random.next() * 2 ** 21) / 2 ** 53);
    values[at] = value < threshold ? value : value * factor;
  }
}

// Lemire's method, on as many numbers of `bits` as each word holds.
function drawIntegers(random, { bits, low, span, table }, values) {
  const [range, mask] = [2 ** bits, (2 ** bits - 1) | 0];
  const least = (range - span) % span;
  const picks = values.constructor.from(table);
  for (let at = 0; at < values.length;) {
    const word = random.next();
    for (let shift = 0; shift < 32 && at < values.length; shift += bits) {
      const raw = ((word >>> shift) & mask) >>> 0;
      const leftover = (Math.imul(raw, span) & mask) >>> 0;
      if (leftover < least) continue;
      const number = Math.floor((raw * span - leftover) / range + 0.5);
      values[at++] = picks.length ? picks[number] : low + number;
    }
  }
}

function applyStencil(recipe, fields, buffer, poison) {
  const { extents, radius, formula, steps, absolute, relative } = recipe;
  const [nx, ny, nz = 1] = extents;
  const names = fields.map((_, which) => `input${which}`);
  const border = extents.length === 3 ? radius : 0;
  const fill = (values, inputs, stored) => {
    const body = `for (; i < end; i++) { const value = ${formula}; values[i] = ${stored}; }`;
    const fillRow = new Function("values", "i", "end", ...names, body);
    for (let z = border; z < nz - border; z++) {
      for (let y = radius; y < ny - radius; y++) {
        const row = (z * ny + y) * nx;
        fillRow(values, row + radius, row + nx - radius, ...inputs);
      }
    }
  };
  const between = [];
  const inputs = [...fields];
  for (let step = 1; step < steps; step++) {
    const values = (between[step % 2] ??= new Float64Array(fields[0]));
    fill(values, inputs, "value");
    inputs[0] = values;
  }
  new Uint32Array(buffer, 0, nx * ny * nz).fill(poison);
  fill(new Float32Array(buffer), inputs, `value + (${absolute} + ${relative} * Math.abs(value))`);
  return 4 * nx * ny * nz;
}
