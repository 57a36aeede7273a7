"""Fits whose parameters are known, and what a figure shows."""

import math
import warnings
from io import StringIO
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np

from distreg import Fit, Model
from distreg.fit.simulation.values import given_values
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings


def known(formula, data, family, **parameters):
    """A fit in which every draw has these values."""
    structure = Model(formula, data, family).structure
    values = given_values(structure, parameters, 1000, np.random.default_rng(0)).reshape(2, 500, -1)
    diagnostics = Diagnostics(0, 1, math.inf, math.inf, 1)
    return Fit(structure, values, {"diverging": np.zeros((2, 500))}, diagnostics, Settings(), 0)


def texts(figure):
    """The texts of the drawn figure. Mathematics would come apart into its letters, and be missing here."""
    image = StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="error"):
        figure.savefig(image, format="svg")
    return {node.text for node in ElementTree.fromstring(image.getvalue()).findall(".//{*}text") if node.text}


def line(figure, label):
    """The points of the first line with this label."""
    x, y = next(artist for artist in figure.axes[0].lines if artist.get_label() == label).get_data()
    return x[~np.isnan(x)], y[~np.isnan(x)]
