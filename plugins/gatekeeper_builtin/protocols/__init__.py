from gatekeeper.api import ModelProtocol
from gatekeeper_builtin.protocols.mlflow_scoring import mlflow
from gatekeeper_builtin.protocols.open_inference import kserve

PROTOCOLS = [ModelProtocol("kserve", kserve), ModelProtocol("mlflow", mlflow)]
