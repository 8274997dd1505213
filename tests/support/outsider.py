"""`python outsider.py FOLDER...`: act by each folder's exports, with no rlsuite to import."""

import pickle
import sys
from pathlib import Path

import numpy as np
import onnxruntime

sys.modules["rlsuite"] = None


def by_onnx(folder, case):
    session, actions = onnxruntime.InferenceSession(folder / "model.onnx"), []
    shapes = {each.name: each.shape for each in session.get_inputs()}
    memory = None
    for seen, masks in case["steps"]:
        feed = {"observation": seen, "action_masks": masks}
        feed |= {f"observation_{key}": seen[key] for key in seen} if type(seen) is dict else {}
        if "memory" in shapes:
            zeros = np.zeros((len(seen), *shapes["memory"][1:]), np.float32)
            feed["memory"] = zeros if memory is None else memory
        outputs = session.run(None, {name: feed[name] for name in shapes})
        actions.append(outputs[0])
        memory = outputs[-1]
    return actions


def by_zip(folder, case):
    import sb3_contrib
    import stable_baselines3

    algorithm = getattr(stable_baselines3, case["class"], None) or getattr(
        sb3_contrib, case["class"]
    )
    model, actions, state = algorithm.load(folder / "model.zip"), [], None
    file = folder / "model.vecnormalize.pkl"
    normalize = pickle.loads(file.read_bytes()).normalize_obs if file.exists() else lambda x: x
    for seen, masks in case["steps"]:
        legal = {"action_masks": masks} if case["class"] == "MaskablePPO" else {}
        action, state = model.predict(normalize(seen), state, deterministic=True, **legal)
        actions.append(action)
    return actions


for folder in map(Path, sys.argv[1:]):
    case = pickle.loads((folder / "case.pkl").read_bytes())
    found = {"onnx": by_onnx(folder, case)} | (
        {"zip": by_zip(folder, case)} if case["class"] else {}
    )
    (folder / "found.pkl").write_bytes(pickle.dumps(found))
