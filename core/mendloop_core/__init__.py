"""What producers and workers share: jobs, records, settings, the store and the queue."""
