"""What `embed` adds to the workflow: Python objects in, and vectors out."""
