"""Follows Postgres through random transactions, DDL and faults, and checks what a subscriber sees."""
