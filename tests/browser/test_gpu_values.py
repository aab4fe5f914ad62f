"""Tensors that stay on the GPU: the page's own buffers, preallocated outputs, and IO binding."""

import pytest

from tests.browser.scripts import Scripts

PRELUDE = """
    const session = await InferenceSession.create("api/affine.onnx", {
        executionProviders: ["webgpu"], extra: { "session.disable_cpu_ep_fallback": "1" },
    });
    const { device } = env.webgpu;
    const { STORAGE, COPY_DST } = GPUBufferUsage;
    const filled = (values, on = device) => {
        const buffer = on.createBuffer({ size: 4 * values.length, usage: STORAGE | COPY_DST });
        on.queue.writeBuffer(buffer, 0, new Float32Array(values));
        return buffer;
    };
    const own = (...values) => Tensor.fromGpuBuffer(filled(values), { dims: [values.length] });
"""
TOTALS = "const { buffers, bytes, pipelines } = resources(); return [buffers, bytes, pipelines]"


@pytest.fixture
def js(page, files):
    """Runs a snippet beside a session. It must free all else that it made."""
    scripts = Scripts(page, files)
    before = scripts.js(TOTALS)
    yield lambda body: scripts.js(f"{PRELUDE} try {{ {body} }} finally {{ await session.release(); }}")
    assert scripts.js(TOTALS) == before


def test_a_page_computes_a_feed_and_draws_the_result_with_no_read_back(js):
    drawn = js("""
        const module = device.createShaderModule({ code: `
            @group(0) @binding(0) var<storage, read_write> ramp: array<f32>;
            @compute @workgroup_size(64) fn fill(@builtin(local_invocation_index) k: u32) { ramp[k] = f32(k); }

            @group(0) @binding(1) var<storage, read> red: array<f32>;
            @vertex fn cover(@builtin(vertex_index) k: u32) -> @builtin(position) vec4f {
                return vec4f(f32(k & 1) * 4 - 1, f32(k / 2) * 4 - 1, 0, 1);
            }
            @fragment fn paint(@builtin(position) at: vec4f) -> @location(0) vec4f {
                return vec4f(red[u32(at.x)] / 255, 0, 0, 1);
            }` });
        const submit = (pipeline, binding, buffer, begin, work) => {
            const encoder = device.createCommandEncoder(), pass = begin(encoder);
            const entries = [{ binding, resource: { buffer } }];
            pass.setPipeline(pipeline);
            pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
            work(pass);
            pass.end();
            device.queue.submit([encoder.finish()]);
        };
        const [x, y] = [0, 1].map(() => device.createBuffer({ size: 256, usage: STORAGE }));
        const format = "rgba8unorm", { RENDER_ATTACHMENT, COPY_SRC } = GPUTextureUsage;
        const picture = device.createTexture({ size: [64, 1], format, usage: RENDER_ATTACHMENT | COPY_SRC });
        const { mapAsync } = GPUBuffer.prototype;
        let maps = 0;
        GPUBuffer.prototype.mapAsync = function (...all) { maps++; return mapAsync.apply(this, all); };
        try {
            const fill = device.createComputePipeline({ layout: "auto", compute: { module } });
            submit(fill, 0, x, (encoder) => encoder.beginComputePass(), (pass) => pass.dispatchWorkgroups(1));
            const tensorOf = (buffer) => Tensor.fromGpuBuffer(buffer, { dataType: "float32", dims: [64] });
            await session.run({ x: tensorOf(x) }, { y: tensorOf(y) });
            const fragment = { module, targets: [{ format }] };
            const paint = device.createRenderPipeline({ layout: "auto", vertex: { module }, fragment });
            const colorAttachments = [{ view: picture.createView(), loadOp: "clear", storeOp: "store" }];
            submit(paint, 1, y, (encoder) => encoder.beginRenderPass({ colorAttachments }), (pass) => pass.draw(3));
        } finally {
            GPUBuffer.prototype.mapAsync = mapAsync;
        }
        const seen = device.createBuffer({ size: 256, usage: COPY_DST | GPUBufferUsage.MAP_READ });
        const encoder = device.createCommandEncoder();
        encoder.copyTextureToBuffer({ texture: picture }, { buffer: seen }, [64, 1]);
        device.queue.submit([encoder.finish()]);
        await seen.mapAsync(GPUMapMode.READ);
        const reds = [...new Uint8Array(seen.getMappedRange())].filter((_, k) => k % 4 === 0);
        return { reds, maps, readbacks: session.stats.readbacks };
    """)
    assert drawn == {"reds": [2 * k + 1 for k in range(64)], "maps": 0, "readbacks": 0}


def test_a_page_may_reuse_its_buffer_once_the_call_returns(js):
    assert js("""
        const x = own(1, 2), runs = [session.run({ x })];
        device.queue.writeBuffer(x.gpuBuffer, 0, new Float32Array([10, 20]));
        runs.push(session.run({ x }));
        x.gpuBuffer.destroy();
        x.dispose();
        return (await Promise.all(runs)).map(({ y }) => [...y.data]);
    """) == [[3, 5], [21, 41]]


def test_a_tensor_in_a_pages_buffer_downloads_and_calls_its_hooks(js):
    assert js("""
        let disposals = 0;
        const hooks = { download: async () => new Float32Array([7]), dispose: () => disposals++ };
        const [plain, hooked] = [own(1, 2, 3, 4), Tensor.fromGpuBuffer(filled([1]), { dims: [1], ...hooks })];
        const [square, before] = [plain.reshape([2, 2]), plain.location];
        const data = [[...(await square.getData())], [...(await hooked.getData(true))]];
        hooked.dispose();
        return [before, square.location, square.dims, data, disposals];
    """) == ["gpu-buffer", "cpu", [2, 2], [[1, 2, 3, 4], [7]], 1]


def test_fetches_are_filled_and_returned(js):
    assert js("""
        const memory = new Float32Array(4), y = new Tensor(memory.subarray(1, 3)), z = own(0, 0);
        const outputs = await session.run({ x: floats(1, 2) }, { z, y });
        const only = await session.run({ x: z }, { y: null }, { tag: "second" });
        return [outputs.y === y && outputs.z === z, [...memory], Object.keys(only), [...only.y.data]];
    """) == [True, [0, 3, 5, 0], ["y"], [-1, -3]]


def test_one_sessions_output_feeds_another_and_can_be_filled_again(js):
    assert js("""
        const first = await InferenceSession.create("api/affine.onnx", { preferredOutputLocation: "gpu-buffer" });
        const { y } = await first.run({ x: floats(1, 2) }, ["y"]);
        const earlier = y.reshape([2]);
        await first.run({ x: y }, { y });
        const seen = [await session.run({ x: earlier }), await session.run({ x: y })].map(({ z }) => [...z.data]);
        const { readbacks } = first.stats;
        for (const tensor of [y, earlier]) tensor.dispose();
        await first.release();
        return [seen, readbacks];
    """) == [[[-3, -5], [-7, -11]], 0]


def test_a_wrong_buffer_or_fetch_names_its_fault(js):
    *failures, afterwards = js("""
        const x = floats(1, 2), gone = own(1, 2);
        gone.gpuBuffer.destroy();
        const other = await (await navigator.gpu.requestAdapter()).requestDevice();
        const onWebgl = await InferenceSession.create("api/affine.onnx", { executionProviders: ["webgl"] });
        const failures = [];
        for (const action of [
            () => Tensor.fromGpuBuffer(new ArrayBuffer(8), { dims: [2] }),
            () => Tensor.fromGpuBuffer(device.createBuffer({ size: 8, usage: COPY_DST }), { dims: [2] }),
            () => Tensor.fromGpuBuffer(filled([1, 2]), { dims: [2], dataType: "int64" }),
            () => Tensor.fromGpuBuffer(filled([1, 2]), {}),
            () => Tensor.fromGpuBuffer(filled([1, 2]), { dims: [2], type: "int32" }),
            () => onWebgl.run({ x: own(1, 2) }),
            () => session.run({ x }, { y: own(0, 0), z: own(0, 0, 0) }),
            () => session.run({ x }, { w: null }),
            () => session.run({ x }, { terminat: true }),
            () => session.run({ x: gone }, { y: own(0, 0) }),
            () => session.run({ x }, { y: gone }),
            () => session.verify({ x: gone }),
            () => session.run({ x: Tensor.fromGpuBuffer(filled([1, 2], other), { dims: [2] }) }),
        ]) failures.push(await failure(action));
        other.destroy();
        await onWebgl.release();
        return [...failures, [...(await session.run({ x })).y.data]];
    """)
    buffers = ["a GPUBuffer", "STORAGE", "needs 16 bytes", "dims must be", "no option", "does not run on"]
    fetches = ["'z' is float32 [2], but", "no output 'w'", "no run option"]
    expected = [("InvalidArgument", cause) for cause in buffers + fetches]
    expected += [("DeviceError", cause) for cause in ("destroyed", "destroyed", "destroyed", "Device")]
    for failure, (name, cause) in zip(failures, expected, strict=True):
        assert failure.startswith(name) and cause in failure, failure
    assert afterwards == [3, 5]


@pytest.mark.parametrize("device", ["webgl", "webgpu"])
def test_a_bound_value_stays_with_its_provider(page, files, device):
    assert Scripts(page, files).python(f"""
        def refill():
            session = InferenceSession("api/affine.onnx", providers=["WebGlExecutionProvider"])
            binding = session.io_binding()
            binding.bind_cpu_input("x", np.float32([1, 2]))
            binding.bind_output("y", "{device}")
            session.run_with_iobinding(binding)
            [y] = binding.get_outputs()
            y.update_inplace(y.numpy() * 10)
            return y.device_name(), session.run(["z"], dict(x=y))

        refill()
    """) == ["webgl", [[-30, -50]]]


def test_io_binding_chains_sessions_on_the_gpu(page, files):
    devices, results, readbacks, leaked = Scripts(page, files).python("""
        async def chain():
            first, second = (InferenceSession("api/affine.onnx", providers=["WebGpuExecutionProvider"]) for _ in "12")
            x = OrtValue.ortvalue_from_numpy(np.float32([1, 2]), "webgpu", 0)
            middle = OrtValue.ortvalue_from_shape_and_type([2], np.float32, "webgpu")
            one, two, results = first.io_binding(), second.io_binding(), []
            one.bind_ortvalue_input("x", x)
            one.bind_ortvalue_output("y", middle)
            two.bind_ortvalue_input("x", middle)
            two.bind_output("z", "webgpu")
            two.bind_output("y")
            for values in ([1, 2], [3, 4]):
                x.update_inplace(np.float32(values))
                first.run_with_iobinding(one)
                await second.arun_with_iobinding(two)
                results.append(two.copy_outputs_to_cpu())
            devices = [each.device_name() for each in one.get_outputs() + two.get_outputs()]
            return devices, results + [second.run(["z"], dict(x=x))], first.stats["readbacks"]

        gc.collect()
        before = resources()["bytes"]
        outcome = await chain()
        gc.collect()
        *outcome, resources()["bytes"] - before
    """)
    assert devices == ["webgpu", "webgpu", "cpu"]
    assert results == [[[-3, -5], [7, 11]], [[-7, -9], [15, 19]], [[-3, -4]]]
    assert (readbacks, leaked) == (0, 0)
