from gatekeeper.api import Runner
from gatekeeper_builtin.runners.boosters import booster, catboost, lightgbm, xgboost
from gatekeeper_builtin.runners.estimator import estimator
from gatekeeper_builtin.runners.function import python
from gatekeeper_builtin.runners.onnx_graph import external_data, onnx
from gatekeeper_builtin.runners.pyfunc import MARKER, pyfunc

RUNNERS = [
    Runner(
        "onnx",
        onnx,
        suffixes=(".onnx",),
        extras=dict.fromkeys(["onnx", "onnxruntime"], "model-gatekeeper[onnx]"),
        companions=external_data,
    ),
    Runner(
        "sklearn",
        estimator,
        suffixes=(".joblib", ".pkl", ".pickle", ".skops"),
        extras=dict.fromkeys(["joblib", "pandas", "sklearn", "skops"], "model-gatekeeper[sklearn]"),
    ),
    Runner("xgboost", xgboost, suffixes=(".ubj", ".bst", ".xgb")),
    Runner("lightgbm", lightgbm, suffixes=(".lgb", ".lgbm")),
    Runner("catboost", catboost, suffixes=(".cbm",)),
    Runner("booster", booster, suffixes=(".json", ".txt", ".model")),
    Runner("pyfunc", pyfunc, marker=MARKER, extras={"mlflow": "model-gatekeeper[mlflow]"}),
    Runner("python", python),
]
