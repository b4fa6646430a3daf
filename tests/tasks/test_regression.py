import numpy as np
import pytest

import seqjax


def test_a_learned_width_beats_the_fixed_one(tmp_path):
    result = seqjax.run("kernel_regression", tmp_path)
    assert 0.4 < result["test/rmse"] < 0.6 < result["test/fixed_rmse"]
    model, width = seqjax.load(tmp_path), result["model/learned_width"]
    x, y = np.transpose(model.folder.task()["points"])
    expected = np.average(y, weights=np.exp(-0.5 * ((x - 2) / width) ** 2))
    assert float(model.predict("2")) == pytest.approx(expected, rel=1e-4)
    for line in "1e20", "nan", "x":
        with pytest.raises(seqjax.InputError, match=f"{line}'? is not"):
            model.predict(line)
    assert "The fitted curves" in (tmp_path / "report.html").read_text()


def test_a_forecast_follows_a_trend_out_of_the_training_range(tmp_path):
    series = 1000 + 0.2 * np.arange(800) + 10 * np.sin(np.arange(800) / 2)
    (tmp_path / "sales.csv").write_text(
        "day,units\n" + "".join(f"{n},{x}\n" for n, x in enumerate(series))
    )
    result = seqjax.run(
        "forecast", tmp_path / "run", {"data.train": tmp_path / "sales.csv", "train.steps": 600}
    )
    assert result["test/examples"] == 80 and result["test/horizon"] == 16
    assert result["test/naive_rmse"] == pytest.approx(np.sqrt(np.mean(np.diff(series)[-80:] ** 2)))
    assert result["test/rmse"] < result["test/k_step_rmse"] < result["test/naive_k_step_rmse"] / 3
    ahead = seqjax.load(tmp_path / "run").predict(" ".join(map(str, series[700:740])))
    np.testing.assert_allclose(np.array(ahead.split(), float), series[740:756], atol=3)
    assert "Forecasts" in (tmp_path / "run" / "report.html").read_text()
