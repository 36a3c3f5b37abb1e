"""What runs the loop: Celery's tasks, leases, the sweeper and folders."""
