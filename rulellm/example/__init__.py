"""A small invented world of films, studios and families."""
