from drivenorm_training.paper.styles import cluster_styles


def test_clusters_are_cut_on_logarithms_and_numbered_upwards():
    assert cluster_styles([1000, 10, 100, 12, 1500, 130]) == [2, 0, 1, 0, 2, 1]
