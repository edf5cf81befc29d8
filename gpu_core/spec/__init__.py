"""What users ask for, and what they are told when it cannot be done."""
