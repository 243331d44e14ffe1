"""Language models behind one interface: remote services, the embedded model, and functions."""
