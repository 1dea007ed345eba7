"""The Biterm Topic Model of a corpus: fitting it, its records, its export and its report."""
