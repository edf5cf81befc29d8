"""Questions to a finished job, answered from its memory-mapped files in bounded memory."""
