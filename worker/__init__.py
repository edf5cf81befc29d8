"""Claims work, and runs each attempt in a process of its own. `service.py` is the way in."""
