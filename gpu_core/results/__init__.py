"""What a job leaves behind: artifacts, and the warm starts and queries that read them."""
