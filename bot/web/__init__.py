"""HTTP routes. Views verify, store and acknowledge events; workers process them."""
