"""Training methods. Each turns a batch into named losses, and has its own settings."""

from reid_engine.methods.base import Method
from reid_engine.methods.baseline import Baseline
from reid_engine.methods.cluster_memory import ClusterMemory
from reid_engine.methods.mixnorm import MixNorm
from reid_engine.methods.mutual_teaching import MutualTeaching

METHODS: dict[str, type[Method]] = {
    "baseline": Baseline,
    "mixnorm": MixNorm,
    "mutual_teaching": MutualTeaching,
    "cluster_memory": ClusterMemory,
}
