"""For people who write agents: listing, making, checking and testing them."""
