"""What BHSG learns from: records, and batches of them."""
