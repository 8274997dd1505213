"""The `rlsuite` command and its scripts. They parse, call and print, and import late."""
