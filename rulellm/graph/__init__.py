"""Facts as sorted integer arrays, with their names and literal values."""

from rulellm.graph.facts import Edges, Graph
from rulellm.graph.names import Names

__all__ = ["Edges", "Graph", "Names"]
