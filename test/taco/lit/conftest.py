# The Python files here are for lit to run.
collect_ignore_glob = ["*.py"]
