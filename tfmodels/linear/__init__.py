"""Linear models of texts: TF-IDF and the SVM."""
