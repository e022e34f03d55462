"""From a graph to knowledge: miners, constraints, signals and the ranker."""
