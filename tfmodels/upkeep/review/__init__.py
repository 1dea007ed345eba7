"""Finding the rows of a file that a person should look at: those with doubtful labels, or those to label next."""
