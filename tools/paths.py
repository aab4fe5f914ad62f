"""Where the sources are, and where built and downloaded files go."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# An offline GPU host builds nothing: it unpacks these folders elsewhere, and names the place here.
BUILT = Path(os.environ.get("ONNXIDE_BUILT", ROOT))

SITE = BUILT / "dist/site"
PAGES = BUILT / "build/pages"
MODELS = BUILT / "models"
PEER = BUILT / "node_modules/onnxruntime-web/dist"
