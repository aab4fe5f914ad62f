# The models of tests/cases/voices_and_forests.py.

SKLEARN := models/sklearn_forest.onnx models/sklearn_pipeline.onnx

test-full: models/piper.onnx models/kokoro_fixed_phase.onnx $(SKLEARN)

models/piper.onnx: | $(VENV)
	$(DOWNLOAD) rhasspy/piper-voices en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx $@

models/kokoro.onnx: | $(VENV)
	$(DOWNLOAD) onnx-community/Kokoro-82M-v1.0-ONNX onnx/model.onnx $@

models/kokoro_fixed_phase.onnx: | models/kokoro.onnx
	$(BIN)/python -m tools.models.fix_phase models/kokoro.onnx $@

$(SKLEARN):
	$(MAKE) $(EXPORT_VENV)
	mkdir -p models && .venv-export/bin/python -m tools.models.classical $@
