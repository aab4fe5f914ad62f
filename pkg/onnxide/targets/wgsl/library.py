"""Functions that shaders call. A shader carries only those that it uses.

A 64-bit integer is a vec2u, low word first.
"""

from onnxide.targets.library import Library

_SOURCE = """
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }

fn floor_div(a: i32, b: i32) -> i32 { return a / b - i32(a % b != 0 && (a < 0) != (b < 0)); }

fn from_halves(word: u32) -> vec2f {
  let halves = vec2u(word & 0xffffu, word >> 16u);
  let special = (halves << vec2u(13u)) | ((halves & vec2u(0x8000u)) << vec2u(16u)) | vec2u(0x7f800000u);
  return select(unpack2x16float(word), bitcast<vec2f>(special), (halves & vec2u(0x7c00u)) == vec2u(0x7c00u));
}

fn dot_bytes(a: i32, b: vec4i) -> vec4i {
  let x = u32(a);
  let y = vec4u(b);
  return vec4i(dot4I8Packed(x, y.x), dot4I8Packed(x, y.y), dot4I8Packed(x, y.z), dot4I8Packed(x, y.w));
}

fn from_i32(a: i32) -> vec2u { return vec2u(u32(a), u32(a >> 31u)); }

fn negative64(a: vec2u) -> bool { return i32(a.y) < 0; }

fn add64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }

fn sub64(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }

fn negate_if(a: vec2u, negate: bool) -> vec2u { return select(a, sub64(vec2u(), a), negate); }

fn abs64(a: vec2u) -> vec2u { return negate_if(a, negative64(a)); }

fn mul64(a: vec2u, b: vec2u) -> vec2u {
  let x = vec2u(a.x & 0xffffu, a.x >> 16u);
  let y = vec2u(b.x & 0xffffu, b.x >> 16u);
  let middle = x.y * y.x + ((x.x * y.x) >> 16u);
  let high = x.y * y.y + (middle >> 16u) + (((middle & 0xffffu) + x.x * y.y) >> 16u);
  return vec2u(a.x * b.x, high + a.x * b.y + a.y * b.x);
}

fn equal64(a: vec2u, b: vec2u) -> bool { return all(a == b); }

fn less_u64(a: vec2u, b: vec2u) -> bool { return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x)); }

fn less_i64(a: vec2u, b: vec2u) -> bool { return (i32(a.y) < i32(b.y)) | ((a.y == b.y) & (a.x < b.x)); }

fn shl64(a: vec2u, n: u32) -> vec2u {
  return select(vec2u(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n))), vec2u(0u, a.x << n), n >= 32u);
}

fn shr_u64(a: vec2u, n: u32) -> vec2u {
  return select(vec2u((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n), vec2u(a.y >> n, 0u), n >= 32u);
}

fn shr_i64(a: vec2u, n: u32) -> vec2u { return select(shr_u64(a, n), ~shr_u64(~a, n), negative64(a)); }

fn divide_u64(a: vec2u, b: vec2u) -> vec4u {
  if (all(b == vec2u())) { return vec4u(); }
  if ((a.y | b.y) == 0u) { return vec4u(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = a;
  var rest = vec2u();
  for (var bit = 0u; bit < 64u; bit++) {
    let carried = negative64(rest);
    rest = shl64(rest, 1u) | vec2u(quotient.y >> 31u, 0u);
    quotient = shl64(quotient, 1u);
    if (carried || !less_u64(rest, b)) { rest = sub64(rest, b); quotient.x |= 1u; }
  }
  return vec4u(quotient, rest);
}

fn divide_i64(a: vec2u, b: vec2u) -> vec4u {
  let both = divide_u64(abs64(a), abs64(b));
  return vec4u(negate_if(both.xy, negative64(a) != negative64(b)), negate_if(both.zw, negative64(a)));
}

fn float_of_u64(a: vec2u) -> f32 {
  let spare = 32u - countLeadingZeros(a.y);
  let top = shr_u64(a, spare).x;
  return ldexp(f32(top | u32(any(shl64(vec2u(top, 0u), spare) != a))), i32(spare));
}

fn float_of_i64(a: vec2u) -> f32 { return float_of_u64(abs64(a)) * select(1f, -1f, negative64(a)); }

fn from_float(a: f32) -> vec2u {
  let high = floor(abs(a) * 0x1p-32f);
  return negate_if(vec2u(u32(abs(a) - high * 0x1p32f), u32(high)), a < 0f);
}
"""

called_by = Library(_SOURCE).called_by
