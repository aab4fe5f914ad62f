"""The IR assumes no compute shaders: a fused kernel, with views and a symbolic size, also runs on WebGL2."""

import numpy as np

from onnxide.compiler.gpu_program import optimise
from onnxide.compiler.lowering import lower
from onnxide.compiler.options import Options
from onnxide.ir import poly
from onnxide.ir.graph import Target
from onnxide.ir.kernels import Limits
from onnxide.model.reader import read_model
from onnxide.model.source import BytesSource
from onnxide.targets.cpu.elements import size_of
from onnxide.targets.glsl.pointwise import emit
from tests.cases.build import case, f32, node, noise
from tools.harness.agreement import disagreements

DRAW = """({ source, inputs, sizes, count }) => {
  const gl = new OffscreenCanvas(1, 1).getContext("webgl2"), program = gl.createProgram(), width = 16;
  const triangle = `#version 300 es
    void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }`;
  for (const [kind, text] of [[gl.VERTEX_SHADER, triangle], [gl.FRAGMENT_SHADER, source]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  const texture = (unit, words) => {
    const height = Math.ceil(words.length / width), texels = new Uint32Array(width * height), made = gl.createTexture();
    texels.set(words);
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, made);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.R32UI, width, height, 0, gl.RED_INTEGER, gl.UNSIGNED_INT, texels);
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER])
      gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
    gl.uniform1i(gl.getUniformLocation(program, `input${unit}`), unit);
    return made;
  };
  inputs.forEach((words, unit) => texture(unit, words));
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  const target = texture(inputs.length, new Uint32Array(count)), height = Math.ceil(count / width);
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, target, 0);
  gl.uniform1ui(gl.getUniformLocation(program, "output_width"), width);
  gl.uniform1uiv(gl.getUniformLocation(program, "sizes"), sizes);
  gl.viewport(0, 0, width, height);
  gl.drawArrays(gl.TRIANGLES, 0, 3);
  const texels = new Uint32Array(4 * width * height);
  gl.readPixels(0, 0, width, height, gl.RGBA_INTEGER, gl.UNSIGNED_INT, texels);
  return Array.from({ length: count }, (_, element) => texels[4 * element]);
}"""


def test_a_fused_kernel_runs_on_webgl2(page):
    nodes = [
        node("Transpose", "x", "t"),
        node("Add", "t bias", "sum"),
        node("Gelu", "sum", "g"),
        node("Sin", "g", "s"),
        node("Max", "s floor", "y"),
    ]
    feeds = [{"x": noise(7, rows), "bias": noise(7)} for rows in (5, 12)]
    fused = case("glsl", nodes, *feeds, const={"floor": f32(-0.1)})
    uniforms = {}
    with poly.compilation():
        lowered = lower(read_model(BytesSource(fused.model.SerializeToString())), None, Target(), Options())
        [launch] = optimise(lowered, Limits(), Options()).schedule.blocks[0]
        source = emit(launch.kernel, uniforms)

    for feed, expected in zip(feeds, fused.expected(), strict=True):
        symbols = {"n_5_12": feed["x"].shape[1]}
        inputs = [feed[lowered.graph.tensors[k].params].view(np.uint32).ravel().tolist() for k in launch.reads]
        sizes, count = [size_of(dim, symbols) for dim in uniforms], size_of(launch.kernel.count, symbols)
        words = page.evaluate(DRAW, {"source": source, "inputs": inputs, "sizes": sizes, "count": count})
        y = np.array(words, np.uint32).view(np.float32).reshape(-1, 7)
        assert list(disagreements({"y": y}, expected, "output")) == []
