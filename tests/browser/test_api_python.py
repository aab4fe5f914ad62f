"""The Python API in Pyodide, under `runPython`."""

import pytest

from tests.api.models import ELEMENT_TYPES, WEIGHTS
from tests.browser.scripts import Scripts
from tools.build_site import PACKAGE

both_providers = pytest.mark.parametrize("provider", ["WebGpuExecutionProvider", "CPUExecutionProvider"])

HELD = "resources()['bytes'], resources()['pipelines']"


@pytest.fixture
def python(page, files):
    """Runs a snippet in a namespace of its own. Dropping that must free all that the snippet made."""
    scripts = Scripts(page, files)
    before = scripts.python(f"names_before = set(globals()) | {{'names_before', 'name'}}; gc.collect(); {HELD}")
    yield scripts.python
    forget = f"for name in set(globals()) - names_before: del globals()[name]\ngc.collect(); {HELD}"
    assert scripts.python(forget) == before


@both_providers
def test_blocking_and_awaiting_agree(python, provider):
    blocking, awaited, providers, placement = python(f"""
        session = InferenceSession("api/affine.onnx", providers=["{provider}"])
        other = await InferenceSession.create("api/affine.onnx", providers=["{provider}"])
        x = np.arange(6, dtype="float32")[::2]
        session.run(None, dict(x=x)), await other.arun(["z"], dict(x=x)), session.get_providers(), session.placement
    """)
    assert (blocking, awaited) == ([[1, 5, 9], [0, -2, -4]], [[0, -2, -4]])
    assert providers[0] == provider
    assert placement[0] == ["double", "Mul", "cpu" if provider.startswith("CPU") else "webgpu"]


@both_providers
def test_every_source_of_a_model(python, provider):
    rows = python(f"""
        import pathlib
        from pyodide.http import pyfetch
        from onnxide.bridge.files import absolute_url
        content = await (await pyfetch(absolute_url("api/lookup.onnx"))).bytes()
        path = pathlib.Path("/tmp/lookup.onnx")
        path.write_bytes(content)
        sources = [content, path, str(path), "api/lookup.onnx", absolute_url("api/external.onnx")]
        [InferenceSession(each, providers=["{provider}"]).run(None, dict(rows=np.array([3])))[0][0] for each in sources]
    """)
    assert rows == [WEIGHTS[3].tolist()] * 5


def test_every_element_type_comes_back(python):
    results = python(f"""
        feeds = [(name, np.array([1, 0, 1], name)) for name in {ELEMENT_TYPES}]
        feeds += [("string", np.array(["é", ""], object)), ("int64", np.array([-2**62 - 1], "int64"))]
        feeds += [("float32", np.zeros(0, "float32")), ("scalar", np.array(1.5, "float32"))]
        [[repr(x), repr(InferenceSession(f"api/{{kind}}.onnx").run(None, dict(x=x))[0])] for kind, x in feeds]
    """)
    assert [returned for _, returned in results] == [fed for fed, _ in results]


def test_a_feed_may_be_a_view_into_other_memory(python):
    assert python("""
        session, whole = InferenceSession("api/affine.onnx"), np.arange(6, dtype="float32")
        views = [whole[4:], np.frombuffer(b"." + whole.tobytes(), "float32", 2, 5), whole.view(np.recarray)[2:4]]
        [session.run(["y"], {"x": x})[0] for x in views]
    """) == [[9, 11], [3, 5], [5, 7]]


def test_a_cancelled_wait_ends_quietly(python):
    assert python("""
        from pyodide.code import run_js
        uncaught = run_js("(seen => (addEventListener('unhandledrejection', e => seen.push(`${e.reason}`)), seen))([])")
        session = InferenceSession("api/affine.onnx")
        run = session.arun(["y"], {"x": [1]})
        run.send(None).cancel()  # as a task does, but surely before the run has ended
        run.close()
        await session.arun(["y"], {"x": [2]}), list(uncaught)
    """) == [[[5]], []]


def test_overlapping_runs_get_their_own_answers(python):
    assert python("""
        session, x, runs = InferenceSession("api/affine.onnx"), np.zeros(1, "float32"), []
        for x[0] in (1, 2, 3):
            runs.append(session.arun(["y"], {"x": x}))
        x[0] = 99
        session.release()
        await asyncio.gather(*runs)
    """) == [[[3]], [[5]], [[7]]]


def test_errors_cross_the_glue_with_their_class(python):
    rank, index, missing, y = python("""
        session = InferenceSession("api/lookup.onnx")
        failures = [failure(lambda: session.run(None, {"rows": rows})) for rows in ([[1]], [44])]
        *failures, failure(lambda: InferenceSession("api/missing.onnx")), session.run(None, {"rows": [1]})[0][0, 0]
    """)
    assert rank.startswith("InvalidArgument: ") and "rank" in rank and "Traceback" not in rank
    assert index.startswith("InvalidArgument: ") and "element 0 is 44" in index
    assert missing.startswith("LoadError: ") and "404" in missing
    assert y == WEIGHTS[1, 0]


def test_values_stay_on_the_gpu_between_runs(python):
    assert python("""
        options = SessionOptions()
        options.preferred_output_location = {"y": "gpu-buffer"}
        session = InferenceSession("api/affine.onnx", options)
        x = OrtValue.ortvalue_from_numpy(np.float32([1, 2]), "webgpu")
        [first] = session.run(["y"], {"x": x})
        second, z = session.run(None, {"x": first})
        moved = session.stats["bytes_written"], session.stats["bytes_read"]
        session.release()
        x.release()
        on_cpu = InferenceSession("api/affine.onnx", providers=["CPUExecutionProvider"])
        [
            (first.shape(), first.data_type(), first.device_name()), first.numpy(), await second.anumpy(), z, moved,
            on_cpu.run(["z"], {"x": first}), await on_cpu.arun(["z"], {"x": second}), failure(x.numpy),
        ]
    """) == [
        *([[2], "tensor(float)", "webgpu"], [3, 5], [7, 11], [-3, -5], [0, 8]),
        *([[-3, -5]], [[-7, -11]], "InvalidArgument: the OrtValue was released"),
    ]


def test_dropped_values_do_not_pile_up(python):
    early, late = python("""
        options = SessionOptions()
        options.preferred_output_location = "gpu-buffer"
        session, y, counts = InferenceSession("api/affine.onnx", options), np.float32([0]), []
        for _ in range(20):
            y, z = session.run(None, {"x": y})
            counts.append(resources()["buffers"])
        counts[4], counts[-1]
    """)
    assert early == late


def test_kept_values_are_not_mixed_up_with_later_ones(python):
    assert python("""
        options = SessionOptions()
        options.preferred_output_location = "gpu-buffer"
        session = InferenceSession("api/affine.onnx", options)
        kept = [session.run(None, {"x": [x]})[0] for x in range(6)]  # each run drops its second output
        [value.numpy()[0] for value in kept]
    """) == [1, 3, 5, 7, 9, 11]


def test_a_copy_of_a_value_lives_on_its_own(python):
    *contents, pickled = python("""
        import copy, pickle
        value = OrtValue.ortvalue_from_numpy(np.float32([1]), "webgpu")
        kept = [copy.copy(value), copy.deepcopy(value)]
        value.release()
        kept += [OrtValue.ortvalue_from_numpy(np.float32([x]), "webgpu") for x in (2, 3)]
        *[each.numpy()[0] for each in kept], failure(lambda: pickle.dumps(kept[0]))
    """)
    assert contents == [1, 1, 2, 3]
    assert pickled.startswith("Unsupported: ") and "numpy()" in pickled


def test_a_host_step_runs_in_the_middle(python):
    assert python("""
        providers = [("WebGpuExecutionProvider", {"force_cpu_node_names": ["increment"]})]
        session = InferenceSession("api/affine.onnx", providers=providers)
        session.run(None, {"x": [1, 2]}), [placed.provider for placed in session.placement]
    """) == [[[3, 5], [-1, -2]], ["webgpu", "cpu", "webgpu"]]


def test_without_stack_switching_the_error_names_the_async_call(python):
    run, create = python("""
        from pyodide.code import run_js
        session = InferenceSession("api/affine.onnx")
        actions = [lambda: session.run(None, {"x": [1]}), lambda: InferenceSession("api/affine.onnx")]
        call_from_js = run_js("(function_) => function_()")
        [call_from_js(lambda: failure(action)) for action in actions]
    """)
    assert run.startswith("Unsupported: ") and "arun" in run
    assert create.startswith("Unsupported: ") and "InferenceSession.create" in create


def test_the_wheels_own_glue_serves_when_none_is_registered(fresh_page, files):
    script = (PACKAGE / "bridge" / "glue.js").read_text()
    assert Scripts(fresh_page, files).python(f"""
        import pathlib, sys, pyodide_js, onnxide_glue as registered
        pathlib.Path(onnxide.__file__).with_name("bridge").joinpath("glue.js").write_text({script!r})
        url = registered.resolveUrl("api/affine.onnx")
        pyodide_js.unregisterJsModule("onnxide_glue")
        del sys.modules["onnxide_glue"]
        session = InferenceSession(url)
        session.run(["y"], dict(x=[1])), resources()["pipelines"] > 0, registered.resources()[:37]
    """) == [[[3]], True, '{"buffers":0,"bytes":0,"pipelines":0,']
