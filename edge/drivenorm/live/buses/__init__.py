"""Live sources of frames. Each is silent, or was allowed not to be, before it goes on a bus."""
