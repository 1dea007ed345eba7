"""TopCNN and TopLSTM classifiers, and the topic model that feeds them."""
