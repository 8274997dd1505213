"""What is particular to each problem: its yardstick, report sections and shipped settings.

`pyproject.toml` registers each scenario for its env. `runs` is the Python interface to training.
"""
