"""Follows Postgres through random transactions, DDL and faults, and checks each state that a subscriber sees."""
