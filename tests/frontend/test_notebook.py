import numpy as np
import pyarrow as pa

import arrowtensor as at

HOSTILE = "<img src=x onerror=alert(1)>"


def test_a_tensor_shows_shape_dtype_bytes_mode_and_values():
    x = at.arange(6, dtype="int32").reshape(2, 3)
    assert all(
        text in x._repr_html_() for text in ("(2, 3)", "int32", "24 B", "eager", "[3, 4, 5]")
    )
    x.close()
    assert "closed" in x._repr_html_()


def test_a_table_previews_any_column():
    table = at.Table({"x": np.full((9, 50), 0.25), "m": pa.array([{"a": 1}, None, {"a": 3}] * 3)})
    text = table._repr_html_()
    assert "9 rows" in text and "[0.25, 0.25, 0.25, ...]" in text and "None" in text
    assert text.count("<tr>") == 2 + 5
    assert table._ipython_key_completions_() == ["x", "m"]


def test_nothing_lazy_is_computed_to_show_it(scan, tmp_path):
    table = scan(x=np.ones((20, 2)), n=np.arange(20))
    table = table.filter(table["n"] > 15)
    x = table["x"]
    for path in tmp_path.iterdir():
        path.unlink()
    assert "lazy" in x._repr_html_() and "(None, 2)" in repr(x)
    assert "rows not known yet" in table._repr_html_()
    assert "1 of 2 row groups" in x.explain()._repr_html_()


def test_users_text_stays_text(scan):
    with at.scope(HOSTILE):
        lazy = scan(**{HOSTILE: [HOSTILE]})
        plan = (lazy[HOSTILE] == "a").explain()
    struct = at.Table({"s": pa.array([{HOSTILE: 1}])})
    for shown in (at.asarray([HOSTILE]), lazy, lazy.collect(), struct, plan):
        assert "<img" not in shown._repr_html_() and "&lt;img" in shown._repr_html_()
