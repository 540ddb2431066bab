web: STORYTRACE_HOST=0.0.0.0 storytrace serve --no-jobs
worker: storytrace worker
