"""Countries, states, postcodes and street addresses."""
