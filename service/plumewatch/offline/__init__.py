"""Tools that work on files, with no service: replay, scoring, capacity and dataset export."""
