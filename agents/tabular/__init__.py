"""Learners that keep a table of values (Sutton and Barto, chapters 5, 6 and 8).

`updates` has the equations. `steps` strings them together, and `learner` joins the pipeline.
"""
