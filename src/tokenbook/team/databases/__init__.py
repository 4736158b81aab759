"""A team's PostgreSQL or ClickHouse."""
