"""Runs `pasaje sync`, which keeps a folder and a book the same, through the API."""
