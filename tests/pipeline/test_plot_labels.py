import numpy as np

from svmlab.plots.anatomy import weight_table


def test_the_colour_bars_label_fits_beside_two_features():
    figure = weight_table(np.eye(2, 3), ["a", "b"], ["setosa vs versicolor"] * 3)
    figure.draw_without_rendering()
    label = figure.axes[1].yaxis.label.get_window_extent()
    assert figure.bbox.count_contains(label.corners()) == 4
