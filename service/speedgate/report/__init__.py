"""One table model, the documents built from it, and their renderings."""
