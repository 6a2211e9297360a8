"""The logger service: a live bus in, stored trips out.

One thread only receives. The main thread scores, commits and reports, so that a slow disk or
broker delays frames in a queue and never loses them. Nothing here can send a frame.
"""
