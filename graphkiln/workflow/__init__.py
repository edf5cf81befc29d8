"""From files to downloaded results, with a person watching. `embed` and the commands share it."""
