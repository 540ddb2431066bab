"""Application services for jobs and commands: store items, run agents and reconcile comments."""
