"""What outlives the process: tables, migrations and evidence files."""
