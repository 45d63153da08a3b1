"""The bundled embedding server."""
