"""A formula's tree and a data frame to matrices and group indices, on training data and on new data."""

from distreg.design.columns import as_numbers
from distreg.design.contrasts import check_contrasts
from distreg.design.expressions import evaluate
from distreg.design.factors import label, name_rows
from distreg.design.frames import as_frame, is_missing, select
from distreg.design.groups import GroupRows, GroupSpec
from distreg.design.headers import unknown_column
from distreg.design.matrices import rename
from distreg.design.monotonic import MonotonicRows, MonotonicSpec
from distreg.design.smooths import SmoothRows, SmoothSpec
from distreg.design.spec import Design, DesignSpec, learn_design

__all__ = [
    "Design",
    "DesignSpec",
    "GroupRows",
    "GroupSpec",
    "MonotonicRows",
    "MonotonicSpec",
    "SmoothRows",
    "SmoothSpec",
    "as_frame",
    "as_numbers",
    "check_contrasts",
    "evaluate",
    "is_missing",
    "label",
    "learn_design",
    "name_rows",
    "rename",
    "select",
    "unknown_column",
]
