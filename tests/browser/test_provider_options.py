"""Each option of the WebGPU provider, by what reaches WebGPU."""

import numpy as np
import onnxruntime
import pytest

from tests.browser import spies
from tests.cases.build import noise
from tools.harness import chromium

CACHE_MODES = ["disabled", "lazyRelease", "simple", "bucket"]
VALIDATION_MODES = ["disabled", "wgpuOnly", "basic", "full"]
# GPUBufferUsage's bits.
MAP_READ, UNIFORM, STORAGE, QUERY_RESOLVE = 0x1, 0x40, 0x80, 0x200

# Gives the sizes of the buffers of one usage that an action created, and how many of that usage it destroyed.
TRAFFIC = """
    const traffic = async (action) => {
        const ofUsage = (buffers) => buffers.filter(({ usage }) => usage & argument.usage);
        let destroyed;
        const created = await calls(GPUDevice, "createBuffer", async () => {
            destroyed = await calls(GPUBuffer, "destroy", action);
        });
        return [ofUsage(created).map(({ size }) => size), ofUsage(destroyed).length];
    };
"""


@pytest.mark.observes("webgpu.storageBufferCacheMode")
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("disabled", [[[], 4], [[400, 400], 0], [[448, 448], 0]]),
        ("lazyRelease", [[[], 0], [[400, 400], 4], [[448, 448], 0]]),
        ("simple", [[[], 0], [[], 0], [[448, 448], 0]]),
        ("bucket", [[[], 0], [[], 0], [[], 0]]),
    ],
)
def test_storage_cache_modes(spied, mode, expected):
    """Frees four outputs of 100 elements, and then needs two of 100 and two of 110."""
    script = """
        const options = { preferredOutputLocation: "gpu-buffer" };
        return using(open("affine", { storageBufferCacheMode: argument.mode }, options), async (session) => {
            const kept = [];
            const run = async (length) => {
                const { y, z } = await session.run({ x: ones(length) });
                kept.push(y, z);
            };
            for (const length of [110, 100, 100, 100]) await run(length);
            const counts = [await traffic(() => kept.splice(2, 4).forEach((tensor) => tensor.dispose()))];
            for (const length of [100, 110]) counts.push(await traffic(() => run(length)));
            for (const tensor of kept) tensor.dispose();
            return counts;
        });
    """
    seen = spied.js(TRAFFIC + script, {"mode": mode, "usage": STORAGE})
    assert seen == expected


@pytest.mark.observes("webgpu.uniformBufferCacheMode")
@pytest.mark.parametrize(
    ("mode", "created", "destroyed", "size"),
    [("disabled", 36, 4, 16), ("lazyRelease", 36, 4, 16), ("simple", 33, 0, 16), ("bucket", 33, 0, 256)],
)
def test_uniform_cache_modes(spied, mode, created, destroyed, size):
    """A session keeps 32 plans, and frees the uniform buffer of each that it drops."""
    script = """
        // Trying whether a cached plan fits takes a uniform buffer too.
        const opening = () => open("summing", { uniformBufferCacheMode: argument.mode });
        return using(withFlags(env.cache, { plans: false }, opening), (session) => traffic(async () => {
            for (let set = 1; set <= 36; set++) {
                const axes = new Tensor("int64", [0, 1, 2, 3, 4, 5].filter((axis) => set >> axis & 1));
                const [y] = await listed(session.run({ x: ones(1, 1, 1, 1, 1, 1), axes }));
                if (y !== 1) throw new Error(`${y}`);
            }
        }));
    """
    assert spied.js(TRAFFIC + script, {"mode": mode, "usage": UNIFORM}) == [[size] * created, destroyed]


@pytest.mark.observes("webgpu.queryResolveBufferCacheMode")
@pytest.mark.parametrize(
    ("mode", "created", "destroyed"), [("disabled", 3, 3), ("lazyRelease", 3, 2), ("simple", 1, 0), ("bucket", 1, 0)]
)
def test_query_cache_modes(spied, mode, created, destroyed):
    script = """
        return using(open("affine", { queryResolveBufferCacheMode: argument.mode }), (session) =>
            withFlags(env.webgpu.profiling, { mode: "default", ondata() {} }, () => traffic(async () => {
                for (let run = 0; run < 3; run++) await session.run({ x: ones(2) });
            })));
    """
    sizes, seen = spied.js(TRAFFIC + script, {"mode": mode, "usage": QUERY_RESOLVE})
    assert (len(sizes), seen) == (created, destroyed)


@pytest.mark.observes("webgpu.defaultBufferCacheMode")
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("disabled", [[[256] * 22, 2], [[256] * 2, 2]]),
        ("lazyRelease", [[[256] * 22, 0], [[256] * 2, 2]]),
        ("simple", [[[16] * 22, 0], [[], 0]]),
        ("bucket", [[[256] * 22, 0], [[], 0]]),
    ],
)
def test_default_cache_modes(spied, mode, expected):
    """Twice reads 22 tensors at once, which is two more than a session holds buffers for."""
    script = """
        const options = { preferredOutputLocation: "gpu-buffer" };
        return using(open("two_kernels", { defaultBufferCacheMode: argument.mode }, options), async (session) => {
            const outputs = [];
            for (let run = 0; run < 44; run++) outputs.push((await session.run({ x: ones(2) })).y);
            const read = () => Promise.all(outputs.splice(0, 22).map((tensor) => tensor.getData(true)));
            return [await traffic(read), await traffic(read)];
        });
    """
    assert spied.js(TRAFFIC + script, {"mode": mode, "usage": MAP_READ}) == expected


def test_answers_are_the_same_under_every_layout_cache_mode_and_validation_mode(spied):
    x = noise(1, 4, 6, 6)
    [expected] = onnxruntime.InferenceSession(spies.convolutions().SerializeToString()).run(None, {"x": x})
    classes = ("storage", "uniform", "queryResolve", "default")
    variations = [
        {},
        *({"preferredLayout": layout} for layout in ("NCHW", "NHWC")),
        *({f"{name}BufferCacheMode": mode for name in classes} for mode in CACHE_MODES),
        *({"validationMode": mode} for mode in VALIDATION_MODES),
        {"enableGraphCapture": True},
    ]
    script = """
        const results = [];
        const first = await open("convolutions"); // It keeps the pipelines for the others.
        for (const options of argument.variations) {
            const x = new Tensor("float32", argument.x, [1, 4, 6, 6]);
            const twice = async (session) => (await session.run({ x: ones(1, 4, 6, 6) }), listed(session.run({ x })));
            const images = await using(open("convolutions", options), twice);
            const sums = await using(open("two_kernels", options), async (session) => {
                const lasts = [];
                for (const length of options.enableGraphCapture ? [] : [3, 700, 2, 70000, 70001]) {
                    lasts.push((await listed(session.run({ x: ones(length) }))).at(-1) - 2 * length);
                }
                return lasts;
            });
            results.push([images, sums]);
        }
        await first.release();
        return results;
    """
    results = spied.js(script, {"variations": variations, "x": x.ravel().tolist()})
    for options, (images, sums) in zip(variations, results, strict=True):
        assert np.abs(np.array(images) - expected.ravel()).max() < 1e-4 * np.abs(expected).max(), options
        assert sums == [1] * 5 or "enableGraphCapture" in options, options


@pytest.mark.observes("webgpu.preferredLayout")
def test_each_layout_has_its_own_shaders(spied):
    unset, nchw, nhwc = spied.js("""
        const sources = [];
        for (const preferredLayout of [undefined, "NCHW", "NHWC"]) {
            const run = () => using(open("convolutions", { preferredLayout }), (s) => s.run({ x: ones(1, 4, 6, 6) }));
            sources.push((await calls(GPUDevice, "createShaderModule", run)).map(({ code }) => code).sort().join());
        }
        return sources;
    """)
    # Left alone, the depthwise kernel keeps the feed's order and the dense one stores channels last.
    assert len({unset, nchw, nhwc}) == 3


@pytest.mark.observes("webgpu.enableGraphCapture", "session.enableGraphCapture")
@pytest.mark.parametrize("options", [[{"enableGraphCapture": "1"}, {}], [{}, {"enableGraphCapture": True}]])
def test_graph_capture_pins_shapes_as_literals(spied, options):
    script = """
        return using(open("affine", ...argument), async (session) => {
            const wrong = await failure(() => session.run({ x: ones(2, 2) }));
            const shaders = await calls(GPUDevice, "createShaderModule", () => session.run({ x: ones(1237) }));
            const changed = await failure(() => session.run({ x: ones(3) }));
            let y;
            const rebound = await calls(GPUDevice, "createBindGroup", async () => {
                y = await listed(session.run({ x: ones(1237) }));
            });
            return [wrong, shaders.map(({ code }) => code).join(), changed, rebound.length, y];
        });
    """
    wrong, shaders, changed, rebound, y = spied.js(script, options)
    assert "rank 2" in wrong and "1237" in shaders
    assert changed == "InvalidArgument: The feed 'x' has shape [3], but enableGraphCapture pinned it to [1237]"
    assert (rebound, y) == (0, [3] * 1237)


@pytest.mark.observes("webgpu.validationMode")
@pytest.mark.parametrize("mode", VALIDATION_MODES)
def test_each_validation_mode_catches_more(spied, mode):
    script = """
        const attempt = (sabotage) => using(open("affine", { validationMode: argument }), sabotage);
        const run = (session) => failure(() => session.run({ x: ones(100) }));
        const uncaptured = [];
        const onUncapturedError = ({ name }) => uncaptured.push(name);
        const refused = await withFlags(env.webgpu, { onUncapturedError }, () => attempt(async (session) => {
            const unbound = (create, descriptor) => create({ ...descriptor, entries: [] });
            const outcome = await replacing(GPUDevice, "createBindGroup", unbound, () => run(session));
            await env.webgpu.device.queue.onSubmittedWorkDone();
            return outcome;
        }));
        const reporting = (property, value) => (create, descriptor) => {
            const buffer = create(descriptor);
            const isStorage = descriptor.usage & GPUBufferUsage.STORAGE;
            return isStorage ? Object.defineProperty(buffer, property, { value }) : buffer;
        };
        const lying = (...lie) => attempt((s) => replacing(GPUDevice, "createBuffer", reporting(...lie), () => run(s)));
        const scopes = await attempt(async (s) => (await run(s), calls(GPUDevice, "pushErrorScope", () => run(s))));
        const feed = await attempt((session) => failure(() => session.run({ x: ones(1, 1) })));
        const lies = [await lying("size", 16), await lying("usage", 0), await lying("mapState", "mapped")];
        return [refused, ...lies, scopes, uncaptured.length > 0, feed];
    """
    refused, short, unusable, mapped, scopes, uncaptured, feed = spied.js(script, mode)
    level = VALIDATION_MODES.index(mode)
    for outcome, least, cause in [
        (refused, 1, "The GPU refused the kernel"),
        (short, 2, "has 16 bytes, but needs 400"),
        (unusable, 2, "lacks the usage STORAGE"),
        (mapped, 3, "has the map state mapped"),
    ]:
        if level < least:
            assert outcome == "no error"
        else:
            assert outcome.startswith("DeviceError") and cause in outcome and "node '" in outcome
    assert (scopes, uncaptured) == ((["validation"], False) if level else ([], True))
    assert feed.startswith("InvalidArgument")


@pytest.mark.observes("webgpu.forceCpuNodeNames")
def test_forced_nodes_run_on_the_cpu(spied):
    providers, readbacks, y, unknown = spied.js("""
        const unknown = await failure(() => open("two_kernels", { forceCpuNodeNames: ["total"] }));
        return using(open("two_kernels", { forceCpuNodeNames: "sum\\r\\n" }), async (session) => {
            const y = await listed(session.run({ x: ones(2) }));
            return [session.placement.map(({ provider }) => provider), session.stats.readbacks, y, unknown];
        });
    """)
    assert (providers, readbacks, y) == (["webgpu", "cpu", "webgpu"], 2, [3, 5])
    assert unknown.startswith("InvalidArgument") and "total" in unknown


# Gives the devices on which a session's first run makes bind groups.
DEVICES_OF = """
    const deviceOf = (opening) => using(opening, async (session) => {
        let device;
        const note = function (create, descriptor) { return (device = this), create(descriptor); };
        const y = await replacing(GPUDevice, "createBindGroup", note, () => listed(session.run({ x: ones(1) })));
        return y[0] === 3 && device;
    });
"""


@pytest.mark.observes("webgpu.deviceId")
def test_each_id_has_a_device_and_tensors_stay_on_theirs(spied):
    script = """
        const extra = { "ep.webgpuexecutionprovider.deviceId": "1" };
        const devices = [await deviceOf(open("affine"))];
        const adapters = await calls(GPU, "requestAdapter", async () => {
            devices.push(await deviceOf(open("affine", { deviceId: 1 })));
            devices.push(await deviceOf(open("affine", {}, { extra })));
            devices.push(await deviceOf(open("affine", { deviceId: 2 })));
        });
        const onGpu = { preferredOutputLocation: "gpu-buffer" };
        const { y } = await using(open("two_kernels", { deviceId: 1 }, onGpu), (s) => s.run({ x: ones(1) }));
        const crossed = await using(open("affine"), (session) => failure(() => session.run({ x: y })));
        const own = await using(open("affine", { deviceId: 1 }), (session) => listed(session.run({ x: y })));
        y.dispose();
        const order = [env.webgpu.device, ...devices].map((device) => devices.indexOf(device));
        for (const device of devices.slice(2)) device.destroy(), await device.lost;
        return [order, adapters.length, crossed, own];
    """
    crossed = "InvalidArgument: The feed 'x' is on another device than the session"
    assert spied.js(DEVICES_OF + script) == [[0, 0, 1, 1, 3], 2, crossed, [7]]


@pytest.mark.observes("webgpu.device")
def test_a_page_supplies_its_own_device(spied):
    script = """
        const shared = await deviceOf(open("affine"));
        const [device, other] = [await newDevice(), await newDevice()];
        const used = [await deviceOf(open("affine", { device }))];
        for (const id of [{ device, deviceId: 7 }, { deviceId: 7 }]) used.push(await deviceOf(open("affine", id)));
        const refusals = [await failure(() => open("affine", { device: other, deviceId: 7 }))];
        for (const each of [device, other]) each.destroy(), await each.lost;
        for (const given of [device, "[object GPUDevice]"]) {
            refusals.push(await failure(() => open("affine", { device: given })));
        }
        return [used.map((each) => each === device), env.webgpu.device === shared, refusals];
    """
    used, shared_stays, (taken, lost, text) = spied.js(DEVICES_OF + script)
    assert used == [True] * 3 and shared_stays
    assert taken == "InvalidArgument: deviceId 7 has another device than the given one"
    assert lost.startswith("InvalidArgument: The given device is lost") and "must be a GPUDevice" in text


def test_python_gives_the_same_options_to_the_glue(spied):
    assert spied.python("""
        import js
        device = await (await js.navigator.gpu.requestAdapter()).requestDevice()
        options = SessionOptions()
        options.add_session_config_entry("ep.webgpuexecutionprovider.storageBufferCacheMode", "disabled")
        providers = [("WebGpuExecutionProvider", {"device": device, "device_id": 3, "validation_mode": "full"})]
        session = InferenceSession("spied/affine.onnx", options, providers)
        sums = [session.run(["y"], {"x": np.ones(length, "float32")})[0].sum() for length in (4, 1000)]
        storage = resources()["sessions"][-1]["classes"]["storage"]
        device.destroy()
        await device.lost
        lost = failure(lambda: session.run(None, {"x": [1]}))
        session.release()
        sums, storage["live_bytes"] % 4000 < 64, storage["pooled_bytes"], lost.split(":")[0]
    """) == [[12, 3000], True, 0, "DeviceError"]


@pytest.fixture(scope="module")
def presenting(browser, server, files, pytestconfig):
    gpu = pytestconfig.getoption("gpu")
    flags = chromium.flags(gpu=gpu) + ([] if gpu else chromium.PRESENTING)
    with browser.browser_type.launch(executable_path=chromium.executable(), args=flags) as own:
        page = own.new_page()
        page.goto(server.url)
        yield spies.Spied(page, files)


@pytest.mark.observes("webgpu.enablePIXCapture")
@pytest.mark.parametrize("enabled", [False, True])
def test_frame_capture_names_things_and_presents(presenting, enabled):
    script = """
        const canvases = () => document.querySelectorAll("canvas").length;
        const before = canvases();
        const seen = await using(open("two_kernels", { enablePIXCapture: argument }), async (session) => {
            const run = () => session.run({ x: ones(2) });
            const labels = (await calls(GPUDevice, "createBuffer", run)).map(({ label }) => label ?? "");
            const groups = await calls(GPUComputePassEncoder, "pushDebugGroup", run);
            const frames = await calls(GPUCanvasContext, "getCurrentTexture", run);
            return [labels, groups.join(), frames.length, canvases() - before, await listed(run())];
        });
        return [...seen, canvases() - before];
    """
    labels, groups, frames, shown, y, left = presenting.js(script, enabled)
    assert all(labels) == any(labels) == ("CumSum node 'sum'" in groups) == enabled
    assert (frames, shown, y, left) == (enabled, enabled, [3, 5], 0)


@pytest.mark.observes("webgpu.dawnBackendType")
def test_the_backend_is_checked_where_the_browser_tells(spied):
    assert spied.js("""
        const outcomes = [];
        for (const [backend, dawnBackendType] of [["vulkan", "Vulkan"], ["vulkan", "D3D12"], [undefined, "D3D12"]]) {
            const device = Object.defineProperty(await newDevice(), "adapterInfo", { value: { backend } });
            await using(open("affine"), () => {}); // The shared device must not be one of these.
            outcomes.push(await failure(() => using(open("affine", { device, dawnBackendType }), () => {})));
        }
        return outcomes.map((outcome) => outcome.split(".")[0]);
    """) == ["no error", "DeviceError: dawnBackendType is D3D12, but the adapter uses vulkan", "no error"]
    [warning] = spied.logged("dawnBackendType cannot be checked")
    assert "--enable-features=Vulkan" in warning


@pytest.mark.observes("webgpu.dawnProcTable", "session.optimizedModelFilePath")
def test_what_cannot_work_here_is_refused(spied):
    table, path = spied.js("""
        const attempts = [[{ dawnProcTable: "1234" }], [{}, { optimizedModelFilePath: "fast.onnx" }]];
        return Promise.all(attempts.map((options) => failure(() => open("affine", ...options))));
    """)
    assert table.startswith("InvalidArgument") and "give the option `device`" in table
    assert path.startswith("InvalidArgument: optimizedModelFilePath cannot be set")
