"""The script tag's API, in the browser."""

import pytest

from tests.api.models import ELEMENT_TYPES, WEIGHTS
from tests.browser.scripts import Scripts
from tools.harness.server import Server

both_providers = pytest.mark.parametrize("provider", ["webgpu", "cpu"])


@pytest.fixture
def js(page, files):
    """Every test must free what it made."""
    scripts = Scripts(page, files)
    before = scripts.js("return [resources().bytes, resources().pipelines]")
    yield scripts.js
    assert scripts.js("return [resources().bytes, resources().pipelines]") == before


@both_providers
def test_a_session_runs_and_describes_itself(js, provider):
    result = js(
        """
        const session = await InferenceSession.create("api/affine.onnx", { executionProviders: [argument] });
        const { y, z } = await session.run({ x: floats(1, 2, 3) });
        const fetched = Object.keys(await session.run({ x: floats(1) }, ["z"]));
        const { inputNames, outputNames, placement, stats } = session;
        await session.release();
        const late = await failure(() => session.run({ x: floats(1) }));
        const values = [[...y.data], [...z.data], y.dims, y.type, y.location];
        return { values, fetched, names: [inputNames, outputNames], placement, stats, late };
        """,
        provider,
    )
    assert result["values"] == [[3, 5, 7], [-1, -2, -3], [3], "float32", "cpu"]
    assert (result["fetched"], result["names"]) == (["z"], [["x"], ["y", "z"]])
    assert result["placement"][0] == {"node": "double", "op": "Mul", "provider": provider}
    assert result["late"] == "InvalidArgument: The session was released"
    counts = [result["stats"][key] for key in ("compiles", "readbacks", "bytesRead", "bytesWritten")]
    assert counts == ([1, 2, 28, 16] if provider == "webgpu" else [1, 0, 0, 0])
    assert result["stats"]["compileMs"] > 0


@both_providers
def test_every_source_of_a_model_and_of_its_weights(js, provider):
    rows = js(
        """
        const get = async (name) => new Uint8Array(await (await fetch(`api/${name}`)).arrayBuffer());
        const [whole, graph, weights] = await Promise.all(["lookup.onnx", "external.onnx", "the weights.bin"].map(get));
        const path = "the weights.bin";
        const rows = [];
        for (const [source, externalData] of [
            [whole], [whole.buffer], [new Blob([whole])], [Uint8Array.of(9, ...whole).subarray(1)],
            [new URL("api/external.onnx", location.href)],
            [graph, [{ path, data: weights }]], [graph, [{ path, data: `api/${path}` }]],
        ]) {
            const session = await InferenceSession.create(source, { executionProviders: [argument], externalData });
            rows.push([...(await session.run({ rows: new Tensor("int64", [3]) })).y.data]);
            await session.release();
        }
        return rows;
        """,
        provider,
    )
    assert rows == [WEIGHTS[3].tolist()] * 7


@both_providers
def test_every_element_type_comes_back(js, provider):
    results = js(
        """
        const [provider, types] = argument;
        const feeds = types.map((type) => [type, new Tensor(type, [1, 0, 1])]);
        feeds.push(["string", new Tensor(["é", ""])], ["int64", new Tensor("int64", [-(2n ** 62n) - 1n])]);
        feeds.push(["float32", floats()], ["scalar", new Tensor("float32", [1.5], [])]);
        const results = [];
        for (const [name, x] of feeds) {
            const session = await InferenceSession.create(`api/${name}.onnx`, { executionProviders: [provider] });
            const { y } = await session.run({ x });
            results.push([x, y].map(({ type, dims, data }) => [type, dims, data.constructor.name, data.join()]));
            await session.release();
        }
        return results;
        """,
        [provider, ELEMENT_TYPES],
    )
    assert [returned for _, returned in results] == [fed for fed, _ in results]


@both_providers
def test_overlapping_runs_get_their_own_answers(js, provider):
    assert js(
        """
        const session = await InferenceSession.create("api/affine.onnx", { executionProviders: [argument] });
        const x = floats(0);
        const runs = [1, 2, 3].map((value) => { x.data[0] = value; return session.run({ x }); });
        x.data[0] = 99;
        await session.release();
        return (await Promise.all(runs)).map(({ y }) => y.data[0]);
        """,
        provider,
    ) == [3, 5, 7]


@both_providers
def test_a_wrong_feed_is_named_and_the_session_runs_on(js, provider):
    *failures, y = js(
        """
        const session = await InferenceSession.create("api/lookup.onnx", { executionProviders: [argument] });
        const rows = new Tensor("int64", [1]);
        const results = [];
        for (const feeds of [
            {}, { rows, extra: rows }, { rows: floats(1) }, { rows: new Tensor("int64", [1], [1, 1]) }, { rows: [1] },
            { rows: new Tensor("int64", [44]) },
        ]) results.push(await failure(() => session.run(feeds)));
        results.push(await failure(() => session.run({ rows }, ["other"])), (await session.run({ rows })).y.data[0]);
        await session.release();
        return results;
        """,
        provider,
    )
    for failure, word in zip(
        failures, ["'rows'", "'extra'", "float32", "rank", "Tensor", "Gather", "'other'"], strict=True
    ):
        assert failure.startswith("InvalidArgument: ") and word in failure
    assert y == WEIGHTS[1, 0]


def test_a_failed_create_names_its_cause(js):
    missing, garbage, option, source = js("""
        return Promise.all([["api/missing.onnx"], [Uint8Array.of(60, 33)], ["api/affine.onnx", { speed: 1 }], [3]].map(
            (parameters) => failure(() => InferenceSession.create(...parameters))));
    """)
    assert missing.startswith("LoadError: ") and "api/missing.onnx" in missing and "404" in missing
    assert garbage.startswith("InvalidModel: ")
    assert option.startswith("InvalidArgument: unknown session option 'speed'; there are executionProviders")
    assert source.startswith("InvalidArgument: The model must be a URL")


def test_an_output_stays_on_the_gpu_and_feeds_the_next_run(js):
    assert js("""
        const preferredOutputLocation = { y: "gpu-buffer" };
        const session = await InferenceSession.create("api/affine.onnx", { preferredOutputLocation });
        const onCpu = await InferenceSession.create("api/affine.onnx", { executionProviders: ["cpu"] });
        const first = await session.run({ x: floats(1, 2) });
        const second = await session.run({ x: first.y });
        const results = [first.y.location, first.z.location, session.stats.bytesRead];
        results.push(await failure(() => first.y.data), [...(await onCpu.run({ x: first.y })).z.data]);
        await Promise.all([session.release(), onCpu.release()]);

        const { device } = env.webgpu;
        device.queue.writeBuffer(second.y.gpuBuffer, 0, Float32Array.of(42));
        results.push([...await first.y.getData(true)], [...await second.y.getData()], second.y.location);
        second.y.dispose();
        return [...results, second.y.location];
    """) == [
        *("gpu-buffer", "cpu", 16, "InvalidArgument: The tensor is on the GPU: use getData(), or gpuBuffer"),
        *([-3, -5], [3, 5], [42, 11], "cpu", "none"),
    ]


def test_dropped_tensors_and_sessions_are_freed(js, page):
    before = js("""
        const before = resources().buffers;
        const session = await InferenceSession.create("api/affine.onnx", { preferredOutputLocation: "gpu-buffer" });
        await session.run({ x: floats(1) });
        return before;
    """)
    for _ in range(50):
        page.request_gc()
        if js("await new Promise((resume) => setTimeout(resume, 10)); return resources().buffers") == before:
            return
    pytest.fail("the buffers were never freed")


def test_options_change_what_runs(js):
    fused, unfused, forced, strict = js("""
        const attempt = async (options) => {
            const session = await InferenceSession.create("api/affine.onnx", options);
            const { y } = await session.run({ x: floats(1) });
            await session.release();
            return [y.data[0], session.stats.dispatches, session.placement.map(({ provider }) => provider)];
        };
        const executionProviders = [{ name: "webgpu", forceCpuNodeNames: ["increment"] }];
        const extra = { session: { disable_cpu_ep_fallback: "1" } };
        return [
            await attempt({}),
            await attempt({ graphOptimizationLevel: "disabled" }),
            await attempt({ executionProviders }),
            await failure(() => attempt({ executionProviders, extra })),
        ];
    """)
    assert fused[0] == unfused[0] == forced[0] == 3
    assert fused[1] < unfused[1] == 3
    assert forced[2] == ["webgpu", "cpu", "webgpu"]
    assert "increment" in strict


def test_the_tensor_constructor_checks_its_arguments(js):
    made, refused = js("""
        const made = [[Int32Array.of(1, 2)], [[true]], ["uint8", new Uint8ClampedArray(4), [2, 2]]].map((given) => {
            const { type, dims, size } = new Tensor(...given);
            return [type, dims, size];
        });
        const wrong = [["float", [1]], ["float32", Int32Array.of(1)], ["int8", [1], [2]], ["int8", [1], [-1]], [[1]]];
        return [made, await Promise.all(wrong.map((given) => failure(() => new Tensor(...given))))];
    """)
    assert made == [["int32", [2], 2], ["bool", [1], 1], ["uint8", [2, 2], 4]]
    words = ["there are float32", "must be a Float32Array", "needs 2 elements", "non-negative", "name the type"]
    for failure, word in zip(refused, words, strict=True):
        assert failure.startswith("InvalidArgument: ") and word in failure


def test_run_python_returns_plain_data_and_keeps_its_globals(js):
    assert js("""
        await runPython("import asyncio, numpy; identity = numpy.eye(2, dtype='int64')");
        return runPython("await asyncio.sleep(0); {'kept': identity, 1: (None, numpy.float32(0.5), 'é'), 'type': int}");
    """) == {"kept": [[1, 0], [0, 1]], "1": [None, 0.5, "é"], "type": "<class 'int'>"}


def test_python_errors_keep_their_class_and_message(js):
    division, leaving, syntax = js("""
        return Promise.all(["1 / 0", "raise SystemExit(3)", "def"].map((source) => failure(() => runPython(source))));
    """)
    assert (division, leaving) == ("ZeroDivisionError: division by zero", "SystemExit: 3")
    assert syntax.startswith("SyntaxError: ")


def test_the_site_can_be_on_another_origin(browser, server, files):
    def allow(route):
        response = route.fetch()
        route.fulfill(response=response, headers=response.headers | {"access-control-allow-origin": "*"})

    (files / "guest.html").write_text(f'<!doctype html><script src="{server.url}/onnxide/onnxide.js"></script>')
    with Server({"/": files}) as other, browser.new_context() as context:
        context.route(f"{server.url}/**", allow)
        page = context.new_page()
        page.goto(f"{other.url}/guest.html")
        assert Scripts(page, files).python('InferenceSession("api/affine.onnx").run(["y"], {"x": [1]})') == [[3]]


def test_large_feeds_and_results_of_overlapping_runs_stay_apart(js):
    """They go through upload buffers that are reused, in several pieces and with a tail."""
    wrong = js("""
        const session = await InferenceSession.create("api/affine.onnx");
        const x = new Float32Array(600001);
        const runs = [1, 2, 3, 4].map((shift) => {
            for (let i = 0; i < x.length; i++) x[i] = i + shift;
            return session.run({ x: new Tensor("float32", x) });
        });
        const results = await Promise.all(runs);
        await session.release();
        return results.map(({ y, z }, run) =>
            y.data.findIndex((value, i) => value !== 2 * (i + run + 1) + 1 || z.data[i] !== -(i + run + 1)));
    """)
    assert wrong == [-1] * 4
