"""Words to graph and back."""
