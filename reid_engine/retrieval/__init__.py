"""Retrieval: cached embeddings, gallery search, scores and k-reciprocal distances."""
