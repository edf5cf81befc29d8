"""Knowledge-graph models. Any model trains with any loss."""
