"""The publisher's side of model updates: a TUF repository of plain files. It needs no torch."""
