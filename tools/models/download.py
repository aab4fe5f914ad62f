"""Copies one file of a Hugging Face repository: python -m tools.models.download REPOSITORY FILE TARGET"""

import shutil
import sys

from huggingface_hub import hf_hub_download

if __name__ == "__main__":
    repository, file, target = sys.argv[1:]
    shutil.copyfile(hf_hub_download(repository, file), target)
