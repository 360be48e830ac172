"""One module for each kind of suite. `speedgate.child.cases` describes what each provides."""
