"""What ONNX's operators mean, one file a family, written in the primitives of `onnxide.ir`. They know no target."""

import importlib
import pkgutil

# Importing a family registers its operators.
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
