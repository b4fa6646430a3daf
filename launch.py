"""`python launch.py X` is `seqjax X`."""

from seqjax.cli.main import main

if __name__ == "__main__":
    main()
