"""Datasets: reading their layouts, decoding images, sampling and augmenting batches."""
