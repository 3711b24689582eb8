import subprocess
import sys


def test_the_types_load_no_pyarrow():
    """Models import them, so every command would start more slowly."""
    code = "import sys, tags.attribute_types; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
