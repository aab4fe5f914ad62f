"""Real models on WebGPU through both APIs: the cases of tests/cases/models.py, and text generated from Python."""

import numpy as np
import pytest
from tokenizers import Tokenizer

from tests.cases.harness.browser import APIS
from tests.cases.harness.judge import assert_no_faults
from tools.harness.workload import Workload
from tools.models.feeds import SMOL_CACHE, decoding
from tools.paths import MODELS

GREEDY_DECODING = """
import numpy as np
import onnxide

cache = {cache}
options = onnxide.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.preferred_output_location = dict.fromkeys(cache, "gpu-buffer")
session = await onnxide.InferenceSession.create({url!r}, options, ["WebGpuExecutionProvider"])

text = new = {prompt}
past = [np.zeros((1, 3, 0, 64), np.float32)] * len(cache)
for _ in range({count}):
    feed = dict(zip(cache.values(), past), input_ids=np.array([new]), attention_mask=np.ones((1, len(text)), np.int64))
    logits, *past = await session.arun(["logits", *cache], feed)
    new = [int(logits[0, -1].argmax())]
    text = text + new
session.release()
text
"""


@pytest.mark.cases("webgpu", whole_models=True)
@pytest.mark.parametrize("api", APIS)
def test_model(cases, api, case):
    assert_no_faults(cases.faults(case, api))


@pytest.mark.slow
def test_the_decoder_writes_what_onnxruntime_writes(page, server):
    tokenizer = Tokenizer.from_file(str(MODELS / "smol.tokenizer.json")).compile()
    prompt = list(tokenizer.encode("Monday, Tuesday, Wednesday,").ids)
    source = GREEDY_DECODING.format(cache=SMOL_CACHE, url=f"{server.url}/models/smol_q4.onnx", prompt=prompt, count=6)
    text = page.evaluate("source => onnxide.runPython(source)", source)

    replay = Workload("text", MODELS / "smol_q4.onnx", decoding("smol_q4", text[:-1], len(prompt)), SMOL_CACHE)
    assert text[len(prompt) :] == [np.argmax(outputs["logits"][0, -1]) for outputs in replay.expected()]
    assert "Thursday, Friday" in tokenizer.decode(text)
