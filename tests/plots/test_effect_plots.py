import io

import matplotlib
import pytest
from numpy.testing import assert_allclose

from distreg import ArgumentError, bf
from tests.fit.effects.made import made, table

pytestmark = pytest.mark.filterwarnings("error")


def test_panels_show_the_tables_under_the_users_names():
    effects = made(bf("y ~ x * f", "sigma ~ z")).conditional_effects(conditions={"z": [-1, 1]})
    curve, _, points, _ = effects.plot("x", "f").axes
    assert (curve.get_xlabel(), curve.get_ylabel(), curve.get_title()) == ("x", "y", "z = -1")
    assert_allclose(curve.lines[0].get_xydata(), effects["x"][["x", "estimate__"]][:100])
    assert [tick.get_text() for tick in points.get_xticklabels()] == ["low", "mid", "high"]
    assert_allclose(
        [bar[:, 1] for bar in points.collections[0].get_segments()], effects["f"][["lower__", "upper__"]][:3]
    )
    with pytest.raises(ArgumentError, match="no effect 'w'"):
        effects.plot("w")


def test_levels_stay_text():
    levels = {"low": "<script>", "mid": "$x_1$", "high": "_last"}
    data = table().assign(f=lambda d: d.f.cat.rename_categories(levels))
    image = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        made("y ~ x * f", data=data).conditional_effects(["f", "x:f"]).plot().savefig(image, format="svg")
    for shown in (">&lt;script&gt;<", ">$x_1$<", ">_last<"):
        assert image.getvalue().count(shown) == 2


def test_categories_and_surfaces():
    figure = made("f ~ x * z", "categorical").conditional_effects("x:z").plot()
    assert [axes.get_title() for axes in figure.axes] == ["low", "mid", "high"]
    (surface,) = made("y ~ s(x, z, k = 6)").conditional_smooths().plot().axes
    (bar,) = surface.child_axes
    assert (surface.get_xlabel(), surface.get_ylabel(), bar.get_ylabel()) == ("x", "z", "mu: s(x, z, k = 6)")
