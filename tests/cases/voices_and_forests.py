"""Speech synthesis and scikit-learn models, which `make test-full` makes. The texts are short, for SwiftShader."""

from tests.cases.build import NAN, f32, i64, noise
from tests.cases.harness.format import Case
from tools.paths import MODELS

WINE_FEATURES = 13


def scikit_learn():
    feeds = [{"X": noise(rows, WINE_FEATURES)} for rows in (1, 200)]
    labelling = ("TreeEnsembleClassifier", "Identity", "ZipMap")  # the labels are strings
    yield Case("forest", MODELS / "sklearn_forest.onnx", feeds, slow=True, cpu_ops=labelling, max_compiles=1)
    holed = noise(50, WINE_FEATURES)
    holed[::3, ::4] = NAN
    feeds = [*feeds, {"X": holed}]
    yield Case("pipeline", MODELS / "sklearn_pipeline.onnx", feeds, slow=True, cpu_ops=("ZipMap",), max_compiles=1)


def voices():
    # A change of one ulp moves onnxruntime's own answer by 2e-5 on these texts, and by over 1e-4 on some others.
    texts = ([1, 0, 26, 0, 27, 0, 2], [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2])
    noiseless = f32([0, 1, 0])  # the noise of the sound, the length, and the noise of the durations
    feeds = [{"input": i64([text]), "input_lengths": i64([len(text)]), "scales": noiseless} for text in texts]
    yield Case("piper", MODELS / "piper.onnx", feeds, slow=True, compiles_end_after=1)
    feed = {"input_ids": i64([[0, 50, 83, 54, 57, 0]]), "style": noise(1, 256) / 10, "speed": f32([3])}
    yield Case("kokoro", MODELS / "kokoro_fixed_phase.onnx", [feed], slow=True)
