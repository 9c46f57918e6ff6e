"""Find shocks in accelerometer windows, and cut out the ragged stretch that each one lasts."""

import tempfile
from pathlib import Path

import numpy as np

import arrowtensor as at

THRESHOLD = 6.0


def make_windows():
    """Windows of 128 samples on three axes: noise, and shocks of different lengths."""
    rng = np.random.default_rng(0)
    windows = rng.standard_normal((2000, 128, 3), dtype=np.float32) / 2
    sensors = rng.choice(["pump", "fan", "press"], len(windows))
    for row, sensor, length in [(40, "press", 5), (700, "pump", 12), (1500, "press", 8)]:
        windows[row, 60 : 60 + length] += 10
        sensors[row] = sensor
    return {"sensor": sensors, "window": windows}


def main(folder):
    at.write_parquet(make_windows(), folder / "windows.parquet")

    table = at.scan_parquet(folder / "windows.parquet")
    x, y, z = at.unstack(table["window"], axis=2)
    hits = at.where(at.sqrt(x**2 + y**2 + z**2) > THRESHOLD).collect()  # (window, sample) pairs
    rows, shock_of_hit = at.unique(hits[:, 0])
    shaken = table.take(rows).collect()  # reads only these windows

    shocks = at.TensorList(at.float32, element_shape=(None, 3))
    for number, window in enumerate(shaken["window"]):
        shocks = shocks.push_back(window[hits[shock_of_hit == number, 1]])
    at.write_parquet({"sensor": shaken["sensor"], "shock": shocks}, folder / "shocks.parquet")

    sensors, _, counts = at.unique_with_counts(shaken["sensor"])
    print("Shocks by sensor:", dict(zip(sensors.tolist(), counts.tolist(), strict=True)))
    stored = at.read_parquet(folder / "shocks.parquet").ragged("shock")
    print("Their lengths:", [len(shock) for shock in stored])
    earlier, last = stored.pop_back()
    print("The last:", last.shape, "and the others, padded:", earlier.padded().shape)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
