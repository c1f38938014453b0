"""The workers, and which camera is on which. It knows no database."""
