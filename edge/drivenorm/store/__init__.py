"""A logger's state folder: trips, events and 0.1 s samples in one SQLite file.

- A commit is whole and on the disk before it returns.
- One process writes; any number may read meanwhile.
- Only the size cap deletes anything. A damaged database is set aside.
"""
