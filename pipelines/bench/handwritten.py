"""The baseline for tracked runs: what a careful user would write with Hydra and scikit-learn."""

from pathlib import Path
from typing import Any

import hydra
import matplotlib.pyplot as plt
import mlflow
from hydra.core.config_store import ConfigStore
from sklearn.datasets import load_iris
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

ConfigStore.instance().store("config", {"C": 1.0, "kernel": {"gamma": 0.1}})


@hydra.main(config_name="config", version_base=None)
def main(config: Any) -> None:
    Path("mlruns").mkdir(exist_ok=True)
    mlflow.set_tracking_uri(f"sqlite:///{Path('mlruns/mlflow.db').resolve()}")
    X, T, y, truth = train_test_split(*load_iris(return_X_y=True), random_state=0)
    with mlflow.start_run():
        model = SVC(C=config.C, gamma=config.kernel.gamma).fit(X, y)
        mlflow.log_params({"C": config.C, "gamma": config.kernel.gamma})
        mlflow.log_metric("test_accuracy", model.score(T, truth))
        figure = ConfusionMatrixDisplay.from_estimator(model, T, truth).figure_
        mlflow.log_figure(figure, "confusion.png")
        plt.close(figure)
        mlflow.sklearn.log_model(
            model, name="model", input_example=X[:2], pip_requirements=["scikit-learn"]
        )


if __name__ == "__main__":
    main()
