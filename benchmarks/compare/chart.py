"""Redraw the README's chart from the table in docs/benchmarks/boosting.md."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"
TABLES = ["2,000 x 10, binary", "flights", "100,000 x 200, binary", "1,000,000 x 28, binary"]
LIBRARIES = ["treecore", "LightGBM", "LightGBM, quantized", "XGBoost", "scikit-learn"]


def main() -> None:
    lines = (DOCS / "benchmarks" / "boosting.md").read_text().splitlines()
    figure = Figure(figsize=(10, 2.3), layout="constrained")
    figure.suptitle("Seconds to fit 100 monotone trees of 31 leaves on two threads", x=0.01, ha="left")
    for axes, table in zip(figure.subplots(1, len(TABLES), sharey=True), TABLES, strict=True):
        [line] = [line for line in lines if line.startswith(f"| {table} | 2 |")]
        seconds = [float(cell) for cell in line.split("|")[3:8]][::-1]
        bars = axes.barh(LIBRARIES[::-1], seconds, color=["#aab2bd"] * 4 + ["#1f6fb5"])
        axes.bar_label(bars, fmt="%.2g", padding=3)
        axes.set_title(table.removesuffix(", binary"), loc="left", fontsize=10)
        axes.set(xticks=[], xlim=(0, 1.25 * max(seconds)))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
