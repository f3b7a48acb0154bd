"""Plain PyTorch modules and losses, each usable in any network."""

from reid_engine.nn.dmn import DomainMixNorm, Grouping, convert_to_dmn
from reid_engine.nn.domains import batch_domains
from reid_engine.nn.experts import DomainExperts, convert_to_experts
from reid_engine.nn.gbr import GraphRelation
from reid_engine.nn.instance_norms import IBN, MIBN, DomainStyle
from reid_engine.nn.mixstyle import MixStyle

__all__ = [
    "IBN",
    "MIBN",
    "DomainExperts",
    "DomainMixNorm",
    "DomainStyle",
    "GraphRelation",
    "Grouping",
    "MixStyle",
    "batch_domains",
    "convert_to_dmn",
    "convert_to_experts",
]
