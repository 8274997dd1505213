"""What is particular to each problem: its yardstick, report sections and shipped settings.

The env `rlsuite/Name-v0` has the class `scenario.NameScenario` in the package `name` here. Every
other env has `stock`. `runs` is the Python interface to training.
"""
