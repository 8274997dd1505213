"""Any algorithm of SB3 or sb3-contrib, as the pipeline sees it."""
