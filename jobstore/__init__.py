"""What the API and workers share: settings, SQL rows, the memory ledger and stored files."""
