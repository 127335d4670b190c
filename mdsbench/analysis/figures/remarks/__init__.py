"""What a reader must know about a case before trusting its figures. `case.py` gathers it all."""
