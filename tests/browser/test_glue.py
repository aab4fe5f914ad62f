"""The glue alone, on plans written by hand: each part of the plan format, and what a warm run must not do."""

import pytest

from tools.build_site import bundle


@pytest.fixture(scope="module")
def glue_page(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url)
        page.add_script_tag(content=bundle("tests/browser/plans.js", "--format=iife", "--global-name=plans").decode())
        page.evaluate("Object.assign(globalThis, plans), null")
        yield page


@pytest.fixture
def js(glue_page):
    """Runs a function's body. Every test must leave nothing behind on the GPU."""
    yield lambda body: glue_page.evaluate(f"async () => {{ {body} }}")
    assert glue_page.evaluate("[resources().buffers, resources().pipelines, resources().sessions]") == [0, 0, []]


def test_sizes_vary_without_compiling(js):
    assert js("""
        const session = await open(affine());
        const results = [];
        for (const x of [[1, 2, 3], [], [5]]) results.push(...await session.run({ x: ints(x) }));
        const [long] = await session.run({ x: ints([...Array(40000).keys()]) });
        await session.release();
        return [results, long.every((value, index) => value === 2 * index + 1), long.length, session.asked.length];
    """) == [[[3, 5, 7], [], [11]], True, 40000, 1]


def test_a_warm_run_creates_nothing_and_reads_back_once(js):
    assert js("""
        const session = await open(affine());
        const run = () => session.run({ x: ints([1, 2, 3]) });
        await run();
        const counts = [];
        for (const method of ["createBindGroup", "createBuffer", "createComputePipelineAsync"]) {
            counts.push(await calls(GPUDevice, method, run));
        }
        counts.push(await calls(GPUBuffer, "mapAsync", run), await calls(GPUQueue, "writeBuffer", run));
        counts.push(await calls(GPUCommandEncoder, "beginComputePass", run));
        await session.release();
        return [counts, { ...session.counters }];
    """) == [
        [0, 0, 0, 1, 1, 1],
        {"pipelines": 2, "dispatches": 14, "readbacks": 7, "bytesRead": 84, "bytesWritten": 84},
    ]


def test_overlapping_runs_keep_their_own_feeds_through_a_release(js):
    assert js("""
        const session = await open(affine());
        const x = ints([0]);
        const runs = [1, 2, 3].map((value) => { x.data[0] = value; return session.run({ x }); });
        x.data[0] = 99;
        await session.release();
        return (await Promise.all(runs)).flat(2);
    """) == [3, 5, 7]


def test_sessions_share_pipelines_and_variants_compile_when_needed(js):
    assert js("""
        const w = new Writer("n");
        const [x, y] = [w.feed("x", ["n"]), w.output("y", w.tensor(["n"]))];
        const step = w.dispatch("y[i] = 1", [x], y, { when: ["mod", "n", 2] });
        step.variants.push(...w.dispatch("y[i] = 2", [x], y).variants);
        const sessions = [await open(w.finish(step)), await open(affine()), await open(affine())];
        const seen = [sessions.map(({ counters }) => counters.pipelines)];
        for (const x of [[0], [0, 0]]) seen.push(...await sessions[0].run({ x: ints(x) }), resources().pipelines);
        await sessions[1].release();
        seen.push(...await sessions[2].run({ x: ints([1]) }));
        for (const session of sessions) await session.release();
        return seen;
    """) == [[0, 2, 0], [1], 3, [2, 2], 4, [3]]


def test_division_rounds_down_and_by_zero_gives_zero(js):
    assert js("""
        const w = new Writer("p", "q", "quotient", "remainder");
        w.feed("x", [2], { upload: false, values: [0, 1] });
        const y = w.output("y", w.tensor([2]));
        const values = ["div", "mod"].map((op) => w.register([op, "p", "q"]));
        const write = w.dispatch("y[i] = select(u.quotient, u.remainder, i == 1)", [], y);
        const session = await open(w.finish({ kind: "assign", symbols: [2, 3], values }, write));
        const results = [];
        for (const x of [[7, 2], [-7, 2], [7, -2], [7, 0]]) results.push(...await session.run({ x: ints(x) }));
        await session.release();
        return results;
    """) == [[3, 1], [-4, 1], [-4, -1], [0, 0]]


def test_a_failed_guard_compiles_a_plan_that_shares_the_constants(js):
    assert js("""
        const file = ints([0, 10, 20]).data;
        let reads = 0;
        const session = await open((feeds) => {
            if (!feeds) return null;
            const w = new Writer("n");
            w.plan.guards.push(w.register(["mod", ["add", "n", feeds.x.dims[0] + 1], 2]));
            const raw = w.constant("raw", 2, () => ({ file: "weights", offset: 4 }), false);
            const one = w.constant("one", 1, () => ({ base64: "AQAAAA==" }), false);
            const add = (tensor) => ({ dispatch: w.dispatch("y[i] = a[i] + b[0]", [raw, one], tensor) });
            const packed = w.constant("packed", 2, add);
            const [x, y] = [w.feed("x", ["n"]), w.output("y", w.tensor(["n"]))];
            return w.finish(w.dispatch("y[i] = a[i] + b[i % 2]", [x, packed], y));
        }, { read: async (name, offset, length) => (reads++, file.slice(offset, offset + length)) });
        const results = [];
        for (const x of [[1], [1, 2], [1, 2, 3]]) results.push(...await session.run({ x: ints(x) }));
        const { pipelines } = resources();
        await session.release();
        return [results, reads, pipelines, session.asked.map(({ feeds }) => feeds?.x.values ?? null)];
    """) == [[[12], [12, 23], [12, 23, 14]], 1, 1, [None, ["1"], ["1", "2"]]]


def test_a_loop_sees_each_turns_uniforms_and_grows_its_output(js):
    assert js("""
        const w = new Writer("turns", "turn");
        const [x, item] = [w.feed("x", [1]), w.tensor([1])];
        const y = w.output("y", w.tensor(["turns"]));
        const body = [
            {
                kind: "branch", condition: w.register(["mod", "turn", 2]),
                ifTrue: [w.dispatch("y[i] = -u.turn", [], item)], ifFalse: [w.dispatch("y[i] = u.turn", [], item)],
            },
            { kind: "copy", from: item, to: y.slot, offset: w.register(["mul", "turn", 4]) },
            { kind: "assign", symbols: [1], values: [w.register(["add", "turn", 1])] },
        ];
        const session = await open(w.finish(
            { kind: "read", from: x, symbols: [0] },
            { kind: "require", holds: w.register(["max", "turns", 0]), message: "no turns" },
            { kind: "repeat", condition: w.register(["add", "turns", ["mul", "turn", -1]]), body },
        ));
        const results = [await failure(session.run({ x: ints([-1]) })), ...await session.run({ x: ints([150]) })];
        await session.release();
        return results;
    """) == ["InvalidArgument: no turns", [-turn if turn % 2 else turn for turn in range(150)]]


def test_a_host_call_binds_sizes_between_dispatches(js):
    assert js("""
        const w = new Writer("n", "m");
        const [x, doubled, computed] = [w.feed("x", ["n"]), w.tensor(["n"]), w.tensor(["m"])];
        const y = w.output("y", w.tensor(["m"]));
        const session = await open(w.finish(
            w.dispatch("y[i] = 2 * a[i]", [x], doubled),
            { kind: "host", id: 3, inputs: [doubled], arguments: [0], outputs: [computed], symbols: [1] },
            w.dispatch("y[i] = a[i] + 1", [computed], y),
        ), {
            async callHost(plan, step, [{ data }], [n]) {
                const values = [plan, step, n, ...new Int32Array(data.slice().buffer)];
                return { outputs: [ints(values)], symbols: [values.length] };
            },
        });
        const results = await session.run({ x: ints([10, 20]) });
        await session.release();
        return results;
    """) == [[8, 4, 3, 21, 41]]


def test_a_check_keeps_its_word_when_the_slot_is_reused(js):
    assert js("""
        const w = new Writer();
        const [x, y] = [w.feed("x", [3]), w.output("y", w.tensor([1]))];
        const checks = [0, 1].flatMap((at) => [w.dispatch(`y[0] = a[${at}]`, [x], y), w.check(y, `flag ${at}`)]);
        const session = await open(w.finish(...checks, w.dispatch("y[0] = a[2]", [x], y)));
        const results = [];
        for (const x of [[1, 0, 0], [0, 256, 0], [0, 0, 5]]) results.push(await failure(session.run({ x: ints(x) })));
        await session.release();
        return [results, session.counters.readbacks];
    """) == [["InvalidArgument: flag 0", "InvalidArgument: flag 1", "no error"], 3]


def test_ranges_are_checked_before_the_upload(js):
    assert js("""
        const plan = affine();
        plan.feeds[0].ranges.push({ low: plan.registers.push(-1) - 1, high: 0, message: "bad index" });
        const session = await open(plan);
        const results = [await failure(session.run({ x: ints([-1, 3, 4]) })), session.counters.bytesWritten];
        await session.release();
        return results;
    """) == ["InvalidArgument: bad index: element 2 is 4", 0]


def test_speculation_falls_back_and_recovers(js):
    assert js("""
        const session = await open((feeds, speculate) => {
            const w = new Writer();
            const [x, y] = [w.feed("x", [1]), w.output("y", w.tensor([1]))];
            w.plan.speculative = speculate;
            const other = speculate ? [w.check(x, "raised only by the wrong guess")] : [];
            return w.finish(...other, w.check(x, null), w.dispatch(`y[0] = a[0] + ${speculate ? 100 : 200}`, [x], y));
        });
        const results = [];
        for (const value of [0, 1, 1, 0, 0, 2]) {
            const x = ints([value]);
            const run = session.run({ x });
            x.data[0] = 50;
            results.push(...(await run)[0]);
        }
        await session.release();
        return [results, session.asked.map(({ speculate }) => speculate), session.counters.dispatches];
    """) == [[100, 201, 201, 200, 100, 202], [True, False], 8]


def test_outputs_on_the_gpu_never_change_and_outlive_the_session(js):
    assert js("""
        const session = await open(affine(), { onGpu: ["y"] });
        const [first] = await session.run({ x: ints([1, 2]) });
        const pending = session.run({ x: first });
        const kept = first.share();
        first.release();
        const [second] = await pending;
        const [third] = await session.run({ x: ints([0, 0]) });
        await session.release();
        const results = [session.counters.readbacks, resources().buffers];
        for (const tensor of [kept, second, third]) results.push(await read(tensor)), tensor.release();
        return results;
    """) == [0, 3, [3, 5], [7, 11], [1, 1]]


def test_a_cache_appends_in_place_until_it_is_full(js):
    assert js("""
        const session = await open(appending(), { onGpu: ["present"] });
        let [past] = await session.run({ past: ints([], [2, 0]), x: ints([0]) });
        const moves = [];
        const groups = await calls(GPUDevice, "createBindGroup", async () => {
            for (let token = 1; token < 300; token++) {
                const [present] = await session.run({ past, x: ints([token]) });
                if (present.block !== past.block) moves.push(token);
                past.release();
                past = present;
            }
        });
        const results = [moves, groups, session.counters.bytesRead, await read(past)];
        past.release();
        await session.release();
        return results;
    """) == [[256], 1, 0, [*range(300), *range(100, 400)]]


def test_a_cache_fed_twice_is_copied_and_a_failed_run_gives_its_rows_back(js):
    assert js("""
        const session = await open(appending((w, x) => w.check(x, "not zero")), { onGpu: ["present"] });
        const free = await open(appending(), { onGpu: ["present"] });
        const [past] = await free.run({ past: ints([1, 2, 3, 4], [2, 2]), x: ints([5]) });
        const refused = await failure(session.run({ past, x: ints([9]) }));
        const beams = await Promise.all([session.run({ past, x: ints([0]) }), free.run({ past, x: ints([7]) })]);
        const tensors = [past, ...beams.flat()];
        const results = [refused, tensors.map(({ block }) => block === past.block)];
        tensors[1].compact();
        for (const tensor of tensors) results.push(await read(tensor)), tensor.release();
        await Promise.all([session.release(), free.release()]);
        return results;
    """) == [
        "InvalidArgument: not zero",
        [True, True, False],
        [1, 2, 5, 3, 4, 105],
        [1, 2, 5, 0, 3, 4, 105, 100],
        [1, 2, 5, 7, 3, 4, 105, 107],
    ]


def test_a_strided_view_serves_as_an_ordinary_feed_and_as_a_host_cache(js):
    assert js("""
        const w = new Writer("n");
        const [x, y] = [w.feed("x", [2, "n"]), w.output("y", w.tensor([2, "n"]))];
        const negating = w.finish(w.dispatch("y[i] = -a[i]", [x], y));
        const sessions = [await open(appending(), { onGpu: ["present"] })];
        sessions.push(await open(appending()), await open(negating));
        const [past] = await sessions[0].run({ past: ints([1, 2], [2, 1]), x: ints([3]) });
        const results = [...await sessions[1].run({ past, x: ints([4]) }), ...await sessions[2].run({ x: past })];
        past.release();
        for (const session of sessions) await session.release();
        return results;
    """) == [[1, 3, 4, 2, 103, 104], [-1, -3, -2, -103]]


def test_what_webgpu_refuses_is_a_device_error(js):
    broken, aliased, oversized = js("""
        const attempt = async (write) => {
            const w = new Writer();
            let session;
            const run = async () => {
                session = await open(w.finish(write(w, w.feed("x", [1]), w.output("y", w.tensor([1])))));
                await session.run({ x: ints([1]) });
            };
            return failure(run().finally(() => session?.release()));
        };
        return [
            await attempt((w, x, y) => w.dispatch("y[0] = nonsense", [x], y)),
            await attempt((w, x) => w.dispatch("y[0] = a[0]", [x], x)),
            await attempt((w, x) => w.dispatch("y[0] = a[0]", [x], w.tensor([2 ** 40]))),
        ];
    """)
    assert broken.startswith("DeviceError") and "nonsense" in broken
    assert aliased.startswith("DeviceError") and "usage" in aliased
    assert oversized.startswith(f"DeviceError: A buffer of {2**42} bytes")


def test_profiling_outgrows_one_query_set(js):
    records = js("""
        const plan = affine();
        const session = await open({ ...plan, steps: Array(300).fill(plan.steps).flat() });
        const records = [];
        Object.assign(flags, { "webgpu.profiling.mode": "default", "webgpu.profiling.ondata": (r) => records.push(r) });
        await session.run({ x: ints([1, 2, 3]) }).finally(() => { flags["webgpu.profiling.mode"] = "off"; });
        await session.release();
        return records;
    """)
    assert len(records) == 600
    assert len({record["kernelId"] for record in records}) == 2
    assert records[0]["startTime"] == 0 < records[-1]["startTime"]
    assert all(record["startTime"] <= record["endTime"] for record in records)
    assert {key: records[-1][key] for key in ("version", "kernelType", "kernelName", "programName")} == {
        "version": 1,
        "kernelType": "Mul+Add",
        "kernelName": "first+second",
        "programName": "y[i] = a[i] + 1",
    }
    assert records[-1]["inputsMetadata"] == records[-1]["outputsMetadata"] == [{"dims": [3], "dataType": "int32"}]


def test_nudging_stops_with_the_read_back(js):
    during, after = js("""
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        const pause = () => new Promise((resolve) => setTimeout(resolve, 30));
        const stop = startNudging(device, 0);
        const during = await calls(GPUDevice, "popErrorScope", async () => {
            const { popErrorScope } = GPUDevice.prototype;
            await new Promise((done) => { device.popErrorScope = () => popErrorScope.call(device).then(done); });
            delete device.popErrorScope;
        });
        stop();
        return [during, (await calls(GPUQueue, "submit", pause)) + (await calls(GPUDevice, "pushErrorScope", pause))];
    """)
    assert during > 0 == after
