"""The bundled embedding server."""

import os

# Turn off telemetry. ONNX Runtime and the Hugging Face library read these variables at import.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
