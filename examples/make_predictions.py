"""Fit two small models on the diabetes data, and write their cross-validated predictions."""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import KFold


def gaussian_process(x_train, y_train, x_test):
    model = GaussianProcessRegressor(1.0 * RBF(0.3) + WhiteKernel(0.5), normalize_y=True)
    return model.fit(x_train, y_train).predict(x_test, return_std=True)


def forest(x_train, y_train, x_test):
    """The trees' disagreement is a popular error bar. It leaves out the noise in the targets."""
    model = RandomForestRegressor(200, min_samples_leaf=10, random_state=0).fit(x_train, y_train)
    trees = np.array([tree.predict(x_test) for tree in model.estimators_])
    return trees.mean(axis=0), trees.std(axis=0)


def main():
    x, y = load_diabetes(return_X_y=True)
    for name, predict in {"gp": gaussian_process, "forest": forest}.items():
        rows = []
        for fold, (train, test) in enumerate(KFold(5, shuffle=True, random_state=0).split(x)):
            for patient, mean, std in zip(test, *predict(x[train], y[train], x[test]), strict=True):
                rows.append([patient, fold, f"{y[patient]:g}", f"{mean:.3f}", f"{std:.3f}"])
        with (Path(__file__).parent / f"{name}.csv").open("w", newline="") as file:
            header = ["patient", "fold", "y", "y_pred", "y_std"]
            csv.writer(file, lineterminator="\n").writerows([header, *sorted(rows)])


if __name__ == "__main__":
    main()
