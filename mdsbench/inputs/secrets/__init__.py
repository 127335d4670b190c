"""What may be shown of requests, of commands and of stored results, since each may hold secrets."""
