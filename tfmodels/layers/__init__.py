"""Keras layers for your own models."""

from tfmodels.system.quiet import quietly

with quietly():
    from tfmodels.layers import text_topics as text_topics  # so that Keras can load it
    from tfmodels.layers.top_cnn import TopCNN
    from tfmodels.layers.top_lstm import TopLSTM

__all__ = ["TopCNN", "TopLSTM"]
