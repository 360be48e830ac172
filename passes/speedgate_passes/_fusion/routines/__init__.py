"""The backend's own C++ for operators that fusion cannot hold, and that torch runs slowly."""
