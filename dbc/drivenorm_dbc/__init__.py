"""Vehicle knowledge: DBCs, vehicle profiles, units, and the decode plan made from them."""
