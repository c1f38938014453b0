"""`python -m plumewatch`."""

from plumewatch.cli import main

if __name__ == "__main__":
    main()
