"""One job, whatever its task: its spec, its plan, its run and its results."""
