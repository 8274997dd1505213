import subprocess

from forked_workers import warm

SOURCE = """
from typing import NamedTuple
from rlsuite.core.kernels import kernel
class {name}(NamedTuple):
    size: int
@kernel
def twice(value):
    return 2 * value.size
print(twice({name}(21)))
"""


def test_the_cache_of_an_earlier_release_does_no_harm(tmp_path):
    for name in ("Before", "Afterward"):
        (tmp_path / "shapes.py").write_text(SOURCE.format(name=name))
        command = [warm("python"), "-c", "import shapes"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == "42"
    assert list(tmp_path.glob("__pycache__/*.nbi"))
