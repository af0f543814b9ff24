"""Node Feature Discovery: the labels, taints and resources that it has put on Nodes, and how often they change.

nfd-master's own metrics describe its passes, which leave no trace in the API, so they come only by sampling.
"""

from streams.api.system import System
from streams.systems.nfd import features, nodes

SYSTEM = System(
    name="nfd",
    table="node_features",
    kinds=(features.FEATURE, features.RULE, features.GROUP, nodes.NODE),
    metrics=(*nodes.METRICS, *features.METRICS),
    joins=nodes.JOINS,
    owners=(features.BY_GROUP,),
)
