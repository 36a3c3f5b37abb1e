"""For each kind of job: what users submit, what is stored of it, and its evidence."""
