"""What a user waits for, stage by stage, beside the least that each stage could take."""
