"""What a host program lends to Ghost, and how its threads and event loop meet Ghost's."""
