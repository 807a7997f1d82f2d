"""Redraw the pictures in docs/images: python examples/draw_figures.py"""

from pathlib import Path

from credit_review import KNOWLEDGE, credit_table
from matplotlib.figure import Figure
from PIL import Image

import treecore_py as tc

FOLDER = Path(__file__).parent.parent / "docs" / "images"


def save(figure: Figure, name: str) -> None:
    figure.savefig(FOLDER / name, dpi=110)
    Image.open(FOLDER / name).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
        FOLDER / name, optimize=True
    )


if __name__ == "__main__":
    loans, outcome = credit_table()
    tree = tc.TreeClassifier(min_samples_leaf=50, random_state=0, **KNOWLEDGE).fit(loans, outcome)
    save(tc.plot_tree(tree.pruned(12)), "tree.png")
    model = tc.BoostingClassifier(n_estimators=200, random_state=0, **KNOWLEDGE).fit(loans, outcome)
    save(tc.plot_response(model, loans, "months_since_arrears"), "response.png")
