"""Analytic queries over a skewed star schema, beside DuckDB."""
