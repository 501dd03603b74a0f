import subprocess
import sys


def test_a_star_import_needs_no_contracts_extra():
    code = "import sys; sys.modules['dtcs'] = None; from etlantic import *; print(Data.__name__)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "Data", done.stderr
