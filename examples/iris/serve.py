"""One answer from an exported model: `python serve.py MODEL.onnx NUMBER...`. The data here is Fisher's (1936)."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports to its maker

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
logits, score = session.run(["logits", "score"], {"x": np.array([sys.argv[2:]], np.float32)})
print("unknown" if score[0] > facts["threshold"] else facts["classes"][logits[0].argmax()])
