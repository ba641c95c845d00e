import subprocess
import sys

PROGRAM = """
import signal, sys, time
from choicegym import cli

# A test run in the background inherits Ctrl-C as ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

class Finalised:
    def __del__(self):
        raise KeyboardInterrupt

@cli.app.command()
def work():
    Finalised()
    for _ in range(500):
        time.sleep(0.01)
    print("finished")

sys.argv = ["choicegym", "work"]
cli.main()
"""


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_command():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode != 0
    assert "finished" not in result.stdout
    assert "Traceback" not in result.stderr
