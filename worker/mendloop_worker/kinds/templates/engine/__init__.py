"""Everything that runs in the rendering process. It imports no domain and no pydantic."""
