"""pgbench, on a throwaway PostgreSQL cluster."""
