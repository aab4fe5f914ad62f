"""Has espeak-ng say a sentence, and saves Whisper's spectrogram of it: python -m tools.models.speech TARGET"""

import io
import subprocess
import sys
import wave

import numpy as np
import transformers

from tools.models.feeds import SPOKEN

RATE = 16000

if __name__ == "__main__":
    spoken = subprocess.run(
        ["espeak-ng", "--stdout", "-v", "en-us", "-s", "140", SPOKEN], capture_output=True, check=True
    )
    with wave.open(io.BytesIO(spoken.stdout)) as recording:
        samples = np.frombuffer(recording.readframes(recording.getnframes()), np.int16) / 2**15
        count = len(samples) * RATE // recording.getframerate()
    resampled = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)
    features = transformers.WhisperFeatureExtractor()(resampled, sampling_rate=RATE, return_tensors="np")
    np.save(sys.argv[1], features.input_features)
