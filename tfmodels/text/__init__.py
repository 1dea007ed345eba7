"""The tokenizer, the vocabulary and pretrained word vectors."""
