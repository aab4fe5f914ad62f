"""Whisper transcribes a spoken sentence on WebGPU, from Python, with the code that it runs on under onnxruntime."""

import base64
import inspect
import io

import numpy as np
import pytest
from tokenizers import Tokenizer

from tools.harness.agreement import disagreements
from tools.harness.workload import reference_session
from tools.models.feeds import SPOKEN
from tools.paths import MODELS


def transcribe(encoder, decoder, features):
    """Greedy decoding with a merged decoder. Its first step gives the encoder's keys and values, and later ones not."""
    text, end = [50258, 50259, 50359, 50363], 50257  # transcribe English, with no timestamps
    [encoded] = encoder.run(None, {"input_features": features})
    names = [each.name for each in decoder.get_outputs() if each.name != "logits"]
    pasts = {name.replace("present", "past_key_values"): np.zeros((1, 6, 0, 64), np.float32) for name in names}
    new, steps = text, []
    while text[-1] != end and len(steps) < 20:
        feed = {"input_ids": np.array([new], np.int64), "use_cache_branch": np.array([bool(steps)])}
        logits, *presents = decoder.run(["logits", *names], feed | pasts | {"encoder_hidden_states": encoded})
        pasts |= {name: x for name, x in zip(pasts, presents, strict=True) if "decoder" in name or not steps}
        steps.append(logits[0, -1])
        new = [int(steps[-1].argmax())]
        text = text + new
    return {"encoded": encoded, "logits": np.array(steps), "text": np.array(text, np.int64)}


IN_THE_BROWSER = """
import base64, io, numpy as np, onnxide
from pyodide.http import pyfetch

{transcribe}

async def opened(name, kept=()):
    options = onnxide.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.preferred_output_location = dict.fromkeys(kept, "gpu-buffer")
    return await onnxide.InferenceSession.create("{models}/" + name, options, ["WebGpuExecutionProvider"])

encoder, decoder = await opened("whisper_encoder.onnx"), await opened("whisper_decoder.onnx", {caches})
features = np.load(io.BytesIO(await (await pyfetch("{models}/speech.npy")).bytes()))
results, saved = transcribe(encoder, decoder, features), io.BytesIO()
np.savez(saved, **results, dispatches=encoder.stats["dispatches"], compiles=decoder.stats["compiles"])
encoder.release(), decoder.release()
base64.b64encode(saved.getvalue()).decode()
"""


@pytest.mark.slow
def test_whisper_hears_what_onnxruntime_hears(fresh_page, server):
    encoder, decoder = (reference_session(MODELS / f"whisper_{part}.onnx") for part in ("encoder", "decoder"))
    expected = transcribe(encoder, decoder, np.load(MODELS / "speech.npy"))
    tokenizer = Tokenizer.from_file(str(MODELS / "whisper.tokenizer.json")).compile()
    assert SPOKEN in tokenizer.decode(expected["text"].tolist())

    caches = [each.name for each in decoder.get_outputs() if each.name != "logits"]
    source = IN_THE_BROWSER.format(
        transcribe=inspect.getsource(transcribe), models=f"{server.url}/models", caches=caches
    )
    saved = fresh_page.evaluate("source => onnxide.runPython(source)", source)
    actual = dict(np.load(io.BytesIO(base64.b64decode(saved))))
    dispatches, compiles = actual.pop("dispatches"), actual.pop("compiles")
    assert not list(disagreements(actual, expected, "Whisper's"))
    assert dispatches <= 40  # with those that arrange weights at load; attention that is spelled out would add eight
    assert compiles <= 2
