"""The teams' Namespaces, with a label to charge by."""

from streams.local.simulation.engine import Simulation
from streams.local.simulation.parts import TEAMS


class Namespaces:
    def start(self, simulation: Simulation) -> None:
        for index, team in enumerate(TEAMS):
            labels = {"team": team, "cost-center": "research" if index < len(TEAMS) // 2 else "product"}
            for stage in "dev", "staging", "prod":
                metadata = {"name": f"{team}-{stage}", "labels": dict(labels)}
                simulation.create("v1", "Namespace", metadata, lasting=True, spec={}, status={"phase": "Active"})
