"""Runs jobs. The whole correction loop is in `loop.py`."""

import logging

# Inside a producer, the worker is silent unless the program asks for its log.
for _name in (__name__, "celery", "kombu"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
