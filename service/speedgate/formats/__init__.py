"""Readers and writers of documents: policies, and speedgate's own JSON."""
