"""`python -m choicegym`, for where the command is not on the PATH."""

from choicegym.cli import main

if __name__ == "__main__":
    main()
