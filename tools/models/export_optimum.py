"""Exports a model with its cache, as optimum does: python -m tools.models.export_optimum models/gpt2.onnx

It needs the `optimum` dependency group, whose older transformers keeps it out of the other exports' environment.
"""

import sys
import tempfile
from pathlib import Path

import onnx
from optimum.exporters.onnx import main_export

WHISPER = ("openai/whisper-tiny", "automatic-speech-recognition-with-past")
EXPORTS = {
    "gpt2": ("openai-community/gpt2", "text-generation-with-past", "model.onnx"),
    "whisper_encoder": (*WHISPER, "encoder_model.onnx"),
    "whisper_decoder": (*WHISPER, "decoder_model_merged.onnx"),
}

if __name__ == "__main__":
    target = Path(sys.argv[1])
    repository, task, file = EXPORTS[target.stem]
    with tempfile.TemporaryDirectory() as folder:
        main_export(repository, folder, task, do_validation=False)
        onnx.save(onnx.load(f"{folder}/{file}"), target)
