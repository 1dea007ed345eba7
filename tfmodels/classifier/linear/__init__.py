"""The linear models that are blended with the network: one on the words of the whole text, one on its embedding."""
