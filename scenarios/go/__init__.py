"""Go, against fixed opponents."""
