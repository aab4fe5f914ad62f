"""Fits a scikit-learn model on its wine data, and exports it: python -m tools.models.classical TARGET"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def forest() -> Any:
    return RandomForestClassifier(random_state=0)


def pipeline() -> Any:
    voters = [
        ("linear", LogisticRegression()),
        ("boosted", GradientBoostingClassifier(n_estimators=20, random_state=0)),
        ("kernel", SVC(probability=True, random_state=0)),
    ]
    vote = VotingClassifier(voters, voting="soft", flatten_transform=False)
    return make_pipeline(SimpleImputer(), StandardScaler(), PCA(6), vote)


if __name__ == "__main__":
    target, wine = Path(sys.argv[1]), load_wine()
    model = {"sklearn_forest": forest, "sklearn_pipeline": pipeline}[target.stem]()
    samples = ((wine.data - wine.data.mean(0)) / wine.data.std(0)).astype(np.float32)  # so that noise is a fair input
    model.fit(samples, wine.target_names[wine.target] if target.stem == "sklearn_forest" else wine.target)
    target.write_bytes(to_onnx(model, samples[:1]).SerializeToString())
